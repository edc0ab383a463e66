PKGS += libdw libelf liblzma libzstd
LIBS += -liberty

PKGS += libdw libelf liblzma
LIBS += -liberty

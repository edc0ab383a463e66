PKGS += libsystemd

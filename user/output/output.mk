PKGS += yajl libzstd

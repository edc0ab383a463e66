PKGS += inih

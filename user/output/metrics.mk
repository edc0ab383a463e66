# evhttp, because other HTTP servers load a TLS library, which costs megabytes in every command.
PKGS += libevent_core libevent_extra

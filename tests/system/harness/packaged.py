"""The distribution's servers, each on a free port with its files in the lab's directory."""

from typing import Any

from .lab import Lab
from .server import HOST, Server, free_port


def redis(lab: Lab, *args: object, **options: Any) -> Server:
    port = free_port()
    return lab.serve("redis-server", "--bind", HOST, "--port", port, "--dir", lab.dir, "--save", "",
                     "--enable-debug-command", "yes", *args, port=port, **options)


def nginx(lab: Lab, site: str = "return 200 ok;", workers: int = 1, listen: str = "",
          **options: Any) -> Server:
    """`site` is the body of the `server` block, and `listen` has that directive's flags."""
    port = free_port()
    config = lab.dir / f"nginx-{port}.conf"
    temp_paths = " ".join(f"{name}_temp_path {lab.dir}/{name};"
                          for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config.write_text(f"""
        daemon off;
        pid {config}.pid;
        worker_processes {workers};
        events {{}}
        http {{
            access_log off;
            keepalive_requests 1000000000;
            {temp_paths}
            server {{ listen {HOST}:{port} {listen}; {site} }}
        }}""")
    return lab.serve("/usr/sbin/nginx", "-e", "stderr", "-c", config, port=port, **options)


def haproxy(lab: Lab, **options: Any) -> Server:
    """Answers every HTTP request itself."""
    port = free_port()
    config = lab.dir / f"haproxy-{port}.cfg"
    config.write_text(f"""global
        nbthread 2
        maxconn 200
    frontend site
        mode http
        timeout client 30s
        bind {HOST}:{port}
        http-request return status 200 content-type text/plain string ok\n""")
    return lab.serve("/usr/sbin/haproxy", "-db", "-f", config, port=port, **options)


def memcached(lab: Lab, **options: Any) -> Server:
    port = free_port()
    return lab.serve("memcached", "-u", "nobody", "-l", HOST, "-p", port, port=port, **options)

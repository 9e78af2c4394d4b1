"""Put a server behind nginx, as a deployment would."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.serving.fakes import wait_until

PROXY_BODY_BYTES = 4096


@contextmanager
def behind_nginx(upstream, prefix, folder):
    """The server's URL under this path prefix, on a free loopback port."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if nginx is None:
        pytest.skip("needs nginx (Debian: apt-get install nginx)")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; client_max_body_size {PROXY_BODY_BYTES}; {temporary}
            server {{
                listen 127.0.0.1:{port};
                location / {{ return 404; }}
                location {prefix} {{ proxy_pass {upstream.join("/")}; }}
            }}
        }}""")
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            assert process.poll() is None, "nginx did not start"
            yield f"http://127.0.0.1:{port}{prefix}"
        finally:
            process.terminate()

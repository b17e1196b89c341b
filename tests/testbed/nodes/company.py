"""A company's network: the mirror once more as outside.test, which nodes reach only through tinyproxy.

Its HTTPS has a private CA, and its registry wants the login that the file `company/login` holds.
"""

import base64
import ssl
import subprocess
from pathlib import Path
from typing import BinaryIO

import hosts
import mirror
from vpc import GATEWAY, Vpc

HOST = "outside.test"
# The settings of the proxy on each port of proxy.test.
PROXIES = {3128: "BasicAuth nodes password-of-the-proxy", 3129: ""}


class Handler(mirror.Handler):
    def send_head(self) -> BinaryIO | None:
        login = base64.b64encode((self.server.log.parent / "login").read_bytes())
        is_known = self.headers["Authorization"] == f"Basic {login.decode()}"
        if is_known or not self.path.startswith("/v2/"):
            return super().send_head()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
        self.send_header("Content-Length", "0")
        self.end_headers()
        return None


def make_certificates(folder: Path) -> ssl.SSLContext:
    new = "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    names = f"-addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE"
    for arguments in [
        "-subj /CN=company -keyout ca.key -out ca.crt",
        f"-subj /CN={HOST} -keyout own.key -out own.crt -CA ca.crt -CAkey ca.key {names}",
    ]:
        command = f"{new} {arguments}".split()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "own.crt", folder / "own.key")
    return tls


def serve(offered: Path, vpc: Vpc, folder: Path) -> None:
    folder.mkdir()
    (folder / "login").touch()
    server = mirror.listen(offered, vpc, folder / "registry.log", 443, Handler)
    # So that a client which stalls holds up only its own thread.
    server.socket = make_certificates(folder).wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    mirror.start(server)
    # The proxy reads /etc/hosts, and the nodes' resolver does not know this name.
    hosts.publish(HOST)
    vpc.names["proxy.test"] = GATEWAY
    for port, own in PROXIES.items():
        settings = folder / f"{port}.conf"
        lines = [f"Port {port}", f"Listen {GATEWAY}", "LogLevel Connect", own]
        lines += ["MaxClients 100", "Timeout 600", f'LogFile "{folder}/{port}.log"']
        settings.write_text("\n".join(lines) + "\n")
        command = ["setpriv", "--pdeathsig", "KILL", "tinyproxy", "-d", "-c", settings]
        with vpc.entered():
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
            )

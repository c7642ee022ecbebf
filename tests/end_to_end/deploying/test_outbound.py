"""The recipes for an outbound proxy and a private certificate authority, with every server on loopback."""

import base64
import select
import socket
from contextlib import suppress

from tests.support import rows, sites
from tests.support.certificates import Authority
from tests.support.files import json_lines
from tests.support.identity_provider import IdentityProvider
from tests.support.model_server import ModelServer, Raw, verdict

# Calls to a model on this machine never use a proxy, and a test has no other machine.
AS_IF_ELSEWHERE = "from grading.llm import servers\nservers._is_this_machine = lambda host: False\n"
PASSWORD = f"Basic {base64.b64encode(b'user:p@ss').decode()}"


class Tunnels(ModelServer):
    """A proxy that wants a password, and notes the ports that it connects to."""

    def __init__(self):
        super().__init__()
        self.ports = set()
        self.RequestHandlerClass = type("Handler", (self.RequestHandlerClass,), {"do_CONNECT": _tunnel})


def _tunnel(handler):
    if handler.headers["Proxy-Authorization"] != PASSWORD:
        return handler.send_error(407)
    port = int(handler.path.rpartition(":")[2])
    handler.server.ports.add(port)
    with socket.create_connection(("127.0.0.1", port)) as far, suppress(ConnectionError):
        handler.send_response(200)
        handler.end_headers()
        other_end = {far: handler.connection, handler.connection: far}
        while piece := (ready := select.select(list(other_end), [], [])[0][0]).recv(65536):
            other_end[ready].sendall(piece)
    handler.close_connection = True
    return None


def with_tls(server, authority):
    server.socket = authority.server_context().wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")
    return server


def test_models_downloads_and_sign_on_heed_the_proxy_and_the_authority(site):
    def run(*commands):
        script = AS_IF_ELSEWHERE + sites.RUN_ALL.format(commands)
        return site.run("shell", "--no-imports", "-c", script, check=False)

    authority = Authority(site.folder)
    models, mirror, provider = (with_tls(kind(), authority) for kind in (ModelServer, ModelServer, IdentityProvider))
    with models, mirror, provider, Tunnels() as proxy:
        models.answer = lambda received: Raw(200, {"data": []}) if received.method == "GET" else verdict(True)
        mirror.answer = lambda received: Raw(200, json_lines([rows.answered(1)]))
        site.env = {name: value for name, value in site.env.items() if not name.upper().endswith(("_PROXY", "_BUNDLE"))}
        site.env |= provider.variables | {"HEALTHBENCH_OIDC_URL": provider.url}
        site.env |= {"OPENAI_BASE_URL": models.url, "HEALTHBENCH_DOWNLOAD_URL": mirror.url}
        site.env["HTTPS_PROXY"] = f"http://user:p%40ss@127.0.0.1:{proxy.server_port}"

        distrusted = run(["check_site"])
        assert (distrusted.returncode, distrusted.stdout.count("certificate verify failed")) == (1, 2)

        site.env["SSL_CERT_FILE"] = str(authority.path)
        grade = ["grade", "--project", "p", "--grader", "g", "--model", "m"]
        done = run(["check_site"], ["import_data", "healthbench-hard", "--project", "p"], grade)
        assert done.returncode == 0, done.stdout + done.stderr
        assert proxy.ports == {server.server_port for server in (models, mirror, provider)}
        assert [one.method for one in models.received] == ["GET", "POST", "POST", "POST"]

        proxy.ports.clear()
        site.env["NO_PROXY"] = "127.0.0.1"
        done = run(["check_site"], ["import_data", "healthbench-hard", "--project", "p"])
        assert (done.returncode, proxy.ports) == (0, set())

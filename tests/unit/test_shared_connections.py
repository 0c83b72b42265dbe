"""A survey's reads share their connections."""

import http.server
import ssl
import threading
import time

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import NoAnswer
from ansible_collections.keelson.k3s.plugins.module_utils.node import web

from tests.api.server import Authority


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers with the number of its connection."""

    protocol_version = "HTTP/1.1"

    def setup(self):
        super().setup()
        self.server.accepted += 1
        self.number = self.server.accepted

    def do_GET(self):
        if self.path == "/silent":
            time.sleep(1)
            return
        self.send_response(200)
        self.send_header("Content-Length", "1")
        if self.path == "/last":
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(str(self.number).encode())
        self.close_connection = self.path in ("/last", "/drop")

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    (tmp_path / "pair.pem").write_text("".join(Authority().issue("server")))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pair.pem")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.socket, made.accepted = context.wrap_socket(made.socket, server_side=True), 0
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.shutdown()


def ask(server, path="/", context=None, **options):
    return int(web.request(f"https://127.0.0.1:{server.server_port}{path}", context or web.tls(), **options)[1])


def test_reads_share_a_connection_only_inside_the_block(server):
    with web.shared_connections():
        assert [ask(server), ask(server)] == [1, 1]
    assert [ask(server), ask(server)] == [2, 3]


def test_a_write_and_other_credentials_get_their_own(server):
    other = web.tls()
    with web.shared_connections():
        assert [ask(server), ask(server, method="POST"), ask(server, context=other), ask(server)] == [1, 2, 3, 1]


@pytest.mark.parametrize("ending", ["/last", "/drop"])
def test_a_connection_that_the_server_ended_is_replaced(server, ending):
    with web.shared_connections():
        assert [ask(server, ending), ask(server), ask(server)] == [1, 2, 2]


def test_silence_is_waited_out_once_and_its_late_reply_is_nobodys(server):
    with web.shared_connections():
        ask(server)
        with pytest.raises(NoAnswer, match="timed out"):
            ask(server, "/silent", timeout=0.2)
        assert server.accepted == 1
        assert ask(server) == 2

"""What goes over Docker's socket."""

import http.client
import socketserver
import tempfile
import threading

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.deadline import Deadline
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.rke1.docker import Docker


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        line = self.rfile.readline().decode().strip()
        headers = http.client.parse_headers(self.rfile)
        self.server.seen.append((line, headers, self.rfile.read(int(headers["Content-Length"] or 0))))
        reply = self.server.reply
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(reply), reply))


@pytest.fixture
def daemon():
    # The path of a socket may have 107 bytes, which tmp_path can pass.
    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/s", Handler) as server:
        server.seen, server.docker = [], Docker(f"unix://{folder}/s", Deadline(30))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_call_has_its_method_query_and_body(daemon):
    daemon.reply = b'{"Id": "1"}'
    assert daemon.docker.send("POST", "/containers/create", {"Image": "a"}, name="a b/c") == {"Id": "1"}
    ((line, headers, body),) = daemon.seen
    assert (line, body) == ("POST /containers/create?name=a+b%2Fc HTTP/1.1", b'{"Image": "a"}')
    assert (headers["Host"], headers["Content-Type"]) == ("docker", "application/json")


def test_a_pull_is_read_to_its_last_line(daemon):
    daemon.reply = b'{"status": "Pulling"}\n' * 10000 + b'{"error": "no space"}\n'
    with pytest.raises(KeelsonError, match="could not pull host:5000/a: no space"):
        daemon.docker.pull("host:5000/a", "YQ==\n")
    ((line, headers, _),) = daemon.seen
    assert line == "POST /images/create?fromImage=host%3A5000%2Fa%3Alatest HTTP/1.1"
    assert headers["X-Registry-Auth"] == "YQ=="

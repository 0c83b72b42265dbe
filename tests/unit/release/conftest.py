"""A mirror on loopback, which can also act as a proxy."""

import hashlib
import http.server
import select
import socket
import threading

import pytest


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        route = self.server.routes.get(self.path, 404)
        if isinstance(route, list):
            route = route.pop(0)
        if callable(route):
            route(self)
            return
        body = route if isinstance(route, bytes) else b""
        self.send_response({bytes: 200, str: 302}.get(type(route), route))
        if isinstance(route, str):
            self.send_header("Location", route)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        if self.path in self.server.routes:
            self.do_GET()
            return
        self.server.requests.append((self.path, self.headers))
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as upstream:
            self.send_response(200)
            self.end_headers()
            other = {upstream: self.connection, self.connection: upstream}
            while (ready := select.select(list(other), [], [], 5)[0]) and (data := ready[0].recv(65536)):
                other[ready[0]].sendall(data)

    def log_message(self, *_):
        pass


class Mirror(http.server.ThreadingHTTPServer):
    """A route is a body, a status, a redirect's target, a handler, or a list of these to be served in turn."""

    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.routes, self.requests = {}, []
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        pass

    def publish(self, version, binary, name="k3s", arch="amd64"):
        folder = "/" + version.replace("+", "%2B")
        listing = f"{'0' * 64}  {name}-other\n{hashlib.sha256(binary).hexdigest()}  {name}\n"
        self.routes.update({f"{folder}/{name}": binary, f"{folder}/sha256sum-{arch}.txt": listing.encode()})


@pytest.fixture
def serve():
    started = []

    def start(context=None):
        started.append(Mirror(context))
        return started[-1]

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


@pytest.fixture
def mirror(serve):
    return serve()

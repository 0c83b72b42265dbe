"""The listeners: a TCP balancer, and the TLS port that k3s shares between its supervisor and the API."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import http
import json
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from .host import bracket
from .runtime import Fatal, log, write

NO_CHECK_TIME = 0x200000  # OpenSSL's flag: an expired client certificate earns a 401, not a broken handshake
BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError, asyncio.TimeoutError)


@functools.cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def bind(address, port, share=False):
    """Listen on the address, or with none, on all of both families. With `share`, others may bind the port too."""
    both = not address and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family, dualstack_ipv6=both, backlog=512, reuse_port=share)
    except OSError as error:
        reason = error.strerror.partition(" (")[0].lower()
        raise Fatal(f"listen tcp {bracket(address)}:{port}: bind: {reason}") from error


def _serve(listener, handle, context=None):
    connections = set()  # the loop holds its tasks only weakly

    async def connection(reader, writer):
        connections.add(asyncio.current_task())
        with contextlib.suppress(*BROKEN), contextlib.closing(writer):
            await handle(reader, writer)
        connections.discard(asyncio.current_task())

    start = asyncio.start_server(connection, sock=listener, ssl=context, backlog=512)
    return asyncio.run_coroutine_threadsafe(start, _loop()).result()


async def _pump(reader, writer):
    with contextlib.suppress(*BROKEN), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


class Balancer:
    """Pass local connections to the first server that answers, and remember the servers across restarts."""

    def __init__(self, data, name, address, port, url):
        self.name, self.url, self.default = name, url, urlsplit(url).netloc
        self.state = data / "agent/etc" / f"{name}.json"
        self.servers, self.current = [], None
        with contextlib.suppress(OSError, ValueError):
            saved = json.loads(self.state.read_text())
            self.servers = saved["ServerAddresses"] if saved["ServerURL"] == url else []
        self.server = _serve(bind(address, port), self._relay)
        log("info", f"Running load balancer {name} {bracket(address)}:{port} -> [{' '.join(self.servers)}]")

    def update(self, servers):
        if servers and sorted(servers) != self.servers:
            self.servers = sorted(servers)
            write(self.state, json.dumps({"ServerURL": self.url, "ServerAddresses": self.servers}, indent=2), 0o644)
            log("info", f"Updated load balancer {self.name} server addresses -> [{' '.join(self.servers)}]")

    async def _relay(self, reader, writer):
        for server in sorted(dict.fromkeys([*self.servers, self.default]), key=lambda name: name != self.current):
            with contextlib.suppress(*BROKEN):
                place = urlsplit(f"//{server}")
                far = await asyncio.wait_for(asyncio.open_connection(place.hostname, place.port or 443), 2)
                break
        else:
            return
        self.current = server
        await asyncio.gather(_pump(reader, far[1]), _pump(far[0], writer))

    def move_on(self):
        """Prefer another server: this one accepts connections, but does not serve them."""
        others = [server for server in self.servers if server > (self.current or "")] or self.servers
        self.current = others[0] if others else None


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    peer: str
    user: str = ""
    groups: tuple = ()
    body: bytes = b""


def failure(code, message):
    reason = http.HTTPStatus(code).phrase.replace(" ", "")
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    return code, {**status, "message": message, "reason": reason, "code": code}


def _answer(code, body):
    kind = "text/plain" if isinstance(body, bytes) else "application/json"
    body = body if isinstance(body, bytes) else json.dumps(body).encode() + b"\n"
    head = f"HTTP/1.1 {code} {http.HTTPStatus(code).phrase}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body


async def _body(reader, headers):
    if headers.get("transfer-encoding", "").lower() != "chunked":
        return await reader.readexactly(int(headers.get("content-length", 0)))
    body = b""
    while size := int((await reader.readline()).partition(b";")[0], 16):
        body += (await reader.readexactly(size + 2))[:-2]
    await reader.readline()
    return body


def _caller(certificate):
    if not certificate:
        return "", ()
    start, end = (ssl.cert_time_to_seconds(certificate[edge]) for edge in ("notBefore", "notAfter"))
    if not start <= time.time() <= end:
        log("error", "Unable to authenticate the request: x509: certificate has expired or is not yet valid")
        return "", ()
    subject = [pair for part in certificate["subject"] for pair in part]
    return dict(subject).get("commonName", ""), tuple(value for name, value in subject if name == "organizationName")


class Front:
    """Answer the paths for which `route` has a handler, and pass the rest to the apiserver.

    k3s calls its apiserver in process. Here the caller's certificate travels as front-proxy headers.
    """

    def __init__(self, listener, context, route, upstream=None):
        """`upstream` is the apiserver's address, port, and the TLS context that holds the proxy's certificate."""
        self.route, self.upstream = route, upstream
        context.verify_flags |= NO_CHECK_TIME
        self.server = _serve(listener, self._converse, context)

    async def _converse(self, reader, writer):
        user, groups = _caller(writer.get_extra_info("peercert"))
        peer = writer.get_extra_info("peername")[0].removeprefix("::ffff:")
        far = answers = None
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
                method, target, _ = first.split(" ")
                headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
                if headers.get("expect", "").lower() == "100-continue":
                    writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                request = Request(method, urlsplit(target).path, headers, peer, user, groups)
                request.body = await _body(reader, headers)
                if handler := self.route(request.path):
                    writer.write(_answer(*await asyncio.to_thread(handler, request)))
                    await writer.drain()
                    if headers.get("connection", "").lower() == "close" or first.endswith("/1.0"):
                        return
                    continue
                if not far:
                    try:
                        address, port, context = self.upstream
                        source, far = await asyncio.open_connection(address, port, ssl=context)
                    except OSError:
                        writer.write(_answer(*failure(503, "apiserver not ready")))
                        return
                    answers = asyncio.create_task(_pump(source, writer))
                far.write(_forwarded(first, lines, request))
                if "upgrade" in headers:
                    await asyncio.gather(_pump(reader, far), answers)
                    return
        finally:
            if far:
                far.close()


def _forwarded(first, lines, request):
    ours = ("x-remote-", "content-length:", "transfer-encoding:", "expect:")
    lines = [line for line in lines if not line.lower().startswith(ours)]
    if request.user:
        lines += [f"X-Remote-User: {request.user}", *(f"X-Remote-Group: {group}" for group in request.groups)]
    return "\r\n".join([first, *lines, f"Content-Length: {len(request.body)}", "", ""]).encode("latin-1") + request.body

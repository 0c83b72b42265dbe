# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Calls by gRPC, in the standard library alone. etcd speaks gRPC in every k3s release, but JSON only in some."""

from __future__ import annotations

import socket
import ssl
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

from ...errors import NoAnswer
from ..web import TIMEOUT

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GO_AWAY, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
_INITIAL_WINDOW_SIZE = 4
_WINDOW = 1 << 24
_END_STREAM = _ACK = 1
_END_HEADERS = 4
# Of a message: a byte that says whether it is compressed, and its length.
_PREFIX = struct.Struct(">BI")


def call(
    address: tuple[str, int], context: ssl.SSLContext, method: str, request: bytes = b"", timeout: float = TIMEOUT
) -> bytes:
    """Call a method, and return its one reply.

    An error comes with no message at all, and a success with one, though it may be empty.
    """
    replies = list(stream(address, context, method, request, timeout))
    if len(replies) != 1:
        raise NoAnswer(f"{method} was refused at {address[0]} port {address[1]}")
    return replies[0]


def stream(
    address: tuple[str, int], context: ssl.SSLContext, method: str, request: bytes = b"", timeout: float = TIMEOUT
) -> Iterator[bytes]:
    """Yield the replies. `timeout` is the longest silence."""
    headers = {
        ":method": "POST",
        ":scheme": "https",
        ":path": f"/{method}",
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    # HPACK's plainest form: neither indexed nor compressed.
    block = b"".join(b"\0" + _text(name) + _text(value) for name, value in headers.items())
    context.set_alpn_protocols(["h2"])
    try:
        with socket.create_connection(address, timeout) as plain, context.wrap_socket(plain) as link:
            link.sendall(
                _PREFACE
                + _frame(_SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SIZE, _WINDOW))
                + _frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", _WINDOW))
                + _frame(_HEADERS, _END_HEADERS, 1, block)
                + _frame(_DATA, _END_STREAM, 1, _PREFIX.pack(0, len(request)) + request)
            )
            with link.makefile("rb") as incoming:
                yield from _receive(link, incoming)
    except OSError as error:
        raise NoAnswer(f"{method} at {address[0]} port {address[1]} gave no answer ({error})") from None


def _text(text: str) -> bytes:
    return bytes([len(text)]) + text.encode()


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _receive(link: ssl.SSLSocket, incoming: BinaryIO) -> Iterator[bytes]:
    data, used = b"", 0
    while len(head := incoming.read(9)) == 9:
        kind, flags, payload = head[3], head[4], incoming.read(int.from_bytes(head[:3], "big"))
        if kind in (_SETTINGS, _PING) and not flags & _ACK:
            link.sendall(_frame(kind, _ACK, 0, payload if kind == _PING else b""))
        if kind == _DATA:
            data, used = data + payload, used + len(payload)
        while len(data) >= _PREFIX.size and len(data) >= (end := _PREFIX.size + _PREFIX.unpack_from(data)[1]):
            yield data[_PREFIX.size : end]
            data = data[end:]
        if kind in (_RESET, _GO_AWAY) or (kind in (_DATA, _HEADERS) and flags & _END_STREAM):
            break
        if used > _WINDOW // 2:
            link.sendall(b"".join(_frame(_WINDOW_UPDATE, 0, each, struct.pack(">I", used)) for each in (0, 1)))
            used = 0


def number_field(field: int, value: int) -> bytes:
    encoded = bytearray([field << 3])
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def bytes_field(field: int, value: bytes) -> bytes:
    return bytes([field << 3 | 2]) + number_field(field, len(value))[1:] + value


def fields(message: bytes) -> dict[int, list[Any]]:
    """Return a protobuf message's numbers and byte strings, by field. Any other kind raises ValueError."""
    found: dict[int, list[Any]] = {}
    while message:
        tag, message = _number(message)
        if tag & 7 not in (0, 2):
            raise ValueError(f"wire type {tag & 7}")
        number, message = _number(message)
        found.setdefault(tag >> 3, []).append(message[:number] if tag & 7 else number)
        message = message[number:] if tag & 7 else message
    return found


def _number(data: bytes) -> tuple[int, bytes]:
    value = 0
    for index, byte in enumerate(data):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, data[index + 1 :]
    raise ValueError("a number is cut short")

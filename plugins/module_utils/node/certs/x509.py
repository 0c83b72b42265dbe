# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The dates and names of a certificate. Nodes have only the standard library, which has no public reader for them."""

from __future__ import annotations

import base64
import ipaddress
import re
from dataclasses import dataclass
from datetime import datetime, timezone

_SEQUENCE, _INTEGER, _BITS, _UTC_TIME, _LONG_TIME = 0x30, 0x02, 0x03, 0x17, 0x18
_VERSION, _EXTENSIONS, _DNS_NAME, _IP_ADDRESS = 0xA0, 0xA3, 0x82, 0x87
_COMMON_NAME, _ALTERNATIVE_NAMES = b"\x55\x04\x03", b"\x55\x1d\x11"
_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]*)-----END CERTIFICATE-----")
_LONGEST_CHAIN = 200


class Unreadable(ValueError):
    """The message completes "The file ...", and never quotes the content."""


@dataclass(frozen=True)
class Certificate:
    der: bytes
    subject: str
    issuer: str
    not_before: int
    not_after: int
    names: tuple[str, ...]
    addresses: tuple[str, ...]


def chain(data: bytes) -> list[Certificate]:
    """Return every certificate in PEM text or DER, in order. Anything else in the text, such as a key, is left out."""
    if not data.strip():
        raise Unreadable("is empty")
    begun = data.count(b"-----BEGIN CERTIFICATE")
    if not begun and data[0] != _SEQUENCE:
        raise Unreadable("holds no certificate")
    if begun > _LONGEST_CHAIN:
        raise Unreadable(f"holds more than {_LONGEST_CHAIN} certificates")
    try:
        if not begun:
            return [parse(_encoded(*element)) for element in _elements(data)]
        blocks = _BLOCK.findall(data)
        # With the leaf damaged, its CA would otherwise pass for it.
        if len(blocks) != begun or data.count(b"-----BEGIN") != data.count(b"-----END"):
            raise ValueError
        return [parse(base64.b64decode(block)) for block in blocks]
    except (ValueError, IndexError):
        raise Unreadable("is cut short or damaged") from None


def parse(der: bytes) -> Certificate:
    ((outer, content),) = _elements(der)
    signed, algorithm, signature = _elements(content)
    fields = _elements(signed[1])
    serial, _, issuer, validity, subject, _, *optional = fields[1:] if fields[0][0] == _VERSION else fields
    if (outer, signed[0], algorithm[0], signature[0], serial[0]) != (_SEQUENCE, _SEQUENCE, _SEQUENCE, _BITS, _INTEGER):
        raise ValueError("not a certificate")
    start, end = _elements(validity[1])
    others = _alternative_names(dict(optional).get(_EXTENSIONS))
    return Certificate(
        der=der,
        subject=_common_name(subject[1]),
        issuer=_common_name(issuer[1]),
        not_before=_time(*start),
        not_after=_time(*end),
        names=tuple(value.decode("ascii", "replace") for tag, value in others if tag == _DNS_NAME),
        addresses=tuple(str(ipaddress.ip_address(value)) for tag, value in others if tag == _IP_ADDRESS),
    )


def pem(label: str, der: bytes) -> bytes:
    return b"-----BEGIN %b-----\n%b-----END %b-----\n" % (label.encode(), _lines(der), label.encode())


def _lines(der: bytes) -> bytes:
    text = base64.b64encode(der)
    return b"".join(text[start : start + 64] + b"\n" for start in range(0, len(text), 64))


def _elements(data: bytes) -> list[tuple[int, bytes]]:
    """Return the tag and content of each DER element in `data`."""
    found, at = [], 0
    while at < len(data):
        tag, length = data[at], data[at + 1]
        at += 2
        if length & 0x80:
            size = length & 0x7F
            length = int.from_bytes(data[at : at + size], "big")
            at += size
        if not tag or at + length > len(data):
            raise ValueError("not DER")
        found.append((tag, data[at : at + length]))
        at += length
    return found


def _encoded(tag: int, content: bytes) -> bytes:
    if len(content) < 0x80:
        return bytes([tag, len(content)]) + content
    size = (len(content).bit_length() + 7) // 8
    return bytes([tag, 0x80 | size]) + len(content).to_bytes(size, "big") + content


def _time(tag: int, value: bytes) -> int:
    if tag == _UTC_TIME:
        value = (b"19" if value >= b"50" else b"20") + value
    if tag not in (_UTC_TIME, _LONG_TIME) or not re.fullmatch(rb"[0-9]{14}Z", value):
        raise ValueError("not a time")
    month, day, hour, minute, second = (int(value[at : at + 2]) for at in range(4, 14, 2))
    return int(datetime(int(value[:4]), month, day, hour, minute, second, tzinfo=timezone.utc).timestamp())


def _common_name(name: bytes) -> str:
    for _, part in _elements(name):
        for _, attribute in _elements(part):
            (_, kind), (_, value) = _elements(attribute)
            if kind == _COMMON_NAME:
                return "".join(filter(str.isprintable, value.decode("utf-8", "replace")))
    return ""


def _alternative_names(extensions: bytes | None) -> list[tuple[int, bytes]]:
    for _, extension in _elements(_elements(extensions)[0][1]) if extensions else ():
        parts = _elements(extension)
        if parts[0][1] == _ALTERNATIVE_NAMES:
            return _elements(_elements(parts[-1][1])[0][1])
    return []

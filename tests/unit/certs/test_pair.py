"""The rules for one certificate and its key."""

import base64
import json
import os
import random
import time
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.certs import cert_pair, x509
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.certs import window
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.certs import request
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, NoEncryption, PrivateFormat

from tests import pki

CA = pki.issue("ca")
DAY = 86400


def reasons(paths, now=None, **names):
    return list(cert_pair.reasons(cert_pair.from_files(*paths), now or time.time(), cert_pair.RENEW_BEFORE, **names))


@pytest.mark.parametrize(
    ("address", "hostname", "days", "expected"),
    [
        ("167.71.188.113", "cert-test1", 0, []),
        ("192.168.1.1", "cert-test1", 0, ["address_mismatch"]),
        ("167.71.188.113", "different-hostname", 0, ["hostname_mismatch"]),
        ("167.71.188.113", "cert-test1", 3651, ["expiring"]),
        ("192.168.1.1", "other", 3654, ["expired", "hostname_mismatch", "address_mismatch"]),
        ("167.71.188.113", "cert-test1", -401, ["not_yet_valid"]),
    ],
)
def test_ranchers_table_and_several_reasons_at_once(tmp_path, address, hostname, days, expected):
    paths = pki.issue("x", CA, ["cert-test1", "167.71.188.113"], pki.from_now(days=3653)).write(tmp_path / "a")
    assert reasons(paths, time.time() + days * DAY, hostname=hostname, addresses=[address]) == expected


@pytest.mark.parametrize(
    ("left", "expected"), [(259201, []), (259200, []), (259199, ["expiring"]), (0, ["expiring"]), (-1, ["expired"])]
)
def test_the_edge_of_72_hours(tmp_path, left, expected):
    end = pki.from_now(days=10000)  # past 2049, where the form of a date changes
    assert reasons(pki.issue("x", CA, end=end).write(tmp_path / "a"), end.timestamp() - left) == expected


def test_names_and_addresses_compare_by_meaning(tmp_path):
    paths = pki.issue("cn", CA, ["Node-1.example", "*.wild", "2001:db8::1", "192.0.2.1"]).write(tmp_path / "a")
    assert reasons(paths, hostname="NODE-1.Example.", addresses=["2001:0DB8:0:0::1", "::ffff:192.0.2.1"]) == []
    for name in ("cn", "a.wild", "node-1"):
        assert reasons(paths, hostname=name) == ["hostname_mismatch"]
    assert reasons(paths, addresses=["192.0.2.1", "192.0.2.10"]) == ["address_mismatch"]


def test_an_address_is_not_covered_by_a_dns_name_nor_a_name_by_an_address(tmp_path, monkeypatch):
    as_address = pki.issue("cn", CA, ["192.0.2.7"]).write(tmp_path / "a")
    assert reasons(as_address, hostname="192.0.2.7", addresses=["192.0.2.7"]) == ["hostname_mismatch"]
    monkeypatch.setattr(pki, "_alternative", pki.x509.DNSName)
    as_name = pki.issue("cn", CA, ["192.0.2.7"]).write(tmp_path / "b")
    assert reasons(as_name, hostname="192.0.2.7", addresses=["192.0.2.7"]) == ["address_mismatch"]


@pytest.mark.parametrize("kind", pki.KEYS)
def test_every_form_of_a_pair(tmp_path, kind):
    pair = pki.issue("x", CA, kind=kind)
    paths = pair.write(tmp_path / "a")
    forms = [PrivateFormat.PKCS8, *([] if kind == "ed25519" else [PrivateFormat.TraditionalOpenSSL])]
    keys = [pair.key.private_bytes(code, form, NoEncryption()) for code in (pki.PEM, pki.DER) for form in forms]
    windows = [b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n") for text in (pair.pem + CA.pem, pair.key_pem)]
    der = pair.certificate.public_bytes(pki.DER)
    for cert in (pair.pem, windows[0], der, der + CA.certificate.public_bytes(pki.DER), pair.key_pem + pair.pem):
        for key in (*keys, windows[1], pair.pem + pair.key_pem):
            Path(paths[0]).write_bytes(cert)
            Path(paths[1]).write_bytes(key)
            seen = cert_pair.from_files(*paths)
            assert (seen["faults"], base64.b64decode(seen["chain"][0])) == ({}, der)
    for other in pki.KEYS:
        Path(paths[1]).write_bytes(pki.issue("y", kind=other).key_pem)
        assert reasons(paths) == ["key_mismatch"]


PAIR = pki.issue("x", CA)
DAMAGED = {
    "empty": b"",
    "truncated": PAIR.pem[:300],
    "truncated DER": PAIR.certificate.public_bytes(pki.DER)[:-1],
    "leaf cut before its CA": PAIR.pem[:300] + b"\n" + CA.pem,
    "binary": random.Random(1).randbytes(4000),
    "zeros": b"\x30" + bytes(900_000),
    "huge": PAIR.pem + PAIR.key_pem + b"\n" * 2**20,
    "many beginnings": b"-----BEGIN CERTIFICATE-----\n" * 30_000,
    "encrypted": PAIR.key.private_bytes(pki.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"secret")),
}


@pytest.mark.parametrize("which", [0, 1], ids=["certificate", "key"])
@pytest.mark.parametrize("damage", [*DAMAGED, "folder", "pipe", "absent"])
def test_a_damaged_file_is_a_reason(tmp_path, which, damage):
    paths = PAIR.write(tmp_path / "a")
    os.remove(paths[which])
    if damage in DAMAGED:
        Path(paths[which]).write_bytes(DAMAGED[damage])
    elif damage != "absent":
        (os.mkdir if damage == "folder" else os.mkfifo)(paths[which])
    assert reasons(paths) == ["missing" if damage == "absent" else "unreadable"]


def test_no_corruption_raises_and_every_cut_is_noticed():
    der, chance = pki.issue("x", CA, ["a", "::1"]).certificate.public_bytes(pki.DER), random.Random(2)
    for length in range(len(der)):
        assert list(cert_pair.examine(lambda length=length: der[:length], None)["faults"]) == ["unreadable"]
    for _ in range(2000):
        changed = bytearray(der)
        changed[chance.randrange(len(der))] = chance.randrange(256)
        seen = cert_pair.examine(lambda changed=changed: bytes(changed), None)
        assert bool(cert_pair.leaf_of(seen)) != bool(seen["faults"])


@pytest.mark.parametrize("kind", pki.KEYS)
def test_a_key_in_the_certificates_place_stays_on_the_node(kind):
    pair = pki.issue("x", CA, kind=kind)
    der = pair.key.private_bytes(pki.DER, PrivateFormat.PKCS8, NoEncryption())
    for content in (der, pair.key_pem, x509.pem("CERTIFICATE", der), pair.certificate.public_bytes(pki.DER) + der):
        seen = cert_pair.examine(lambda content=content: content, lambda: der)
        assert seen["chain"] == []
        assert len(json.dumps(seen)) < 150


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["--tls-cert-file=a-test-value", "--tls-private-key-file=k"], ("a-test-value", "k")),
        (["--tls-cert-file", "a b", "--tls-private-key-file k"], ("a b", "k")),
        ("kubelet --tls-cert-file 'a b' \\\r\n --tls_private_key_file=k", ("a b", "k")),
        ("kubelet\0--tls-cert-file\0a\0--tls-private-key-file=k\0", ("a", "k")),
        ("--tls-cert-file=old --tls-cert-file=a --tls-cert-file-x=1 --tls-private-key-file=k", ("a", "k")),
        ("--tls-cert-file --tls-private-key-file=k", None),
        ("--not-a-flag", None),
    ],
)
def test_paths_from_a_kubelet_command(command, expected):
    assert request.pair_paths({"kubelet_command": command}) == expected


def test_durations():
    given = ["72h", " 3 Days\r\n", "\ufeff72h0m0s", "2d24h", "0", "", None]
    assert [window.duration(each, "x") for each in given] == [3 * DAY] * 4 + [0, None, None]
    for bad in (30, "-1d", "1 month", "1y", True, "1d" * 999):
        with pytest.raises(KeelsonError, match="such as 72h"):
            window.duration(bad, "x")


def test_the_window_of_each_release():
    narrow = ["1.21.3", "1.29.15", "1.30.12", "1.31.8", "1.32.4", "1.33.0"]
    wide = ["1.30.13", "1.31.9", "1.32.5", "1.33.1", "1.34.0"]
    assert [window.of_k3s(Version.parse(each)) // DAY for each in narrow + wide] == [90] * 6 + [120] * 5

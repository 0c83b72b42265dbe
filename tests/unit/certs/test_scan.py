"""A whole data dir, the survey's brief of it, and the module as a playbook runs it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from ansible_collections.keelson.k3s.plugins.module_utils.node.certs import cert_scan, certificates
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.certs.soonest import soonest
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.certs.judge import judge

from tests import pki

CHECKOUT = Path(__file__).parents[3]


def verdicts(node, **names):
    return judge(cert_scan.entries(str(node.path), []), time.time(), 90 * 86400, **names)


def faults(node, **names):
    found = verdicts(node, **names)
    return {os.path.relpath(each["path"], node.path): each["reasons"] for each in found if each["reasons"]}


def test_a_sound_server_and_agent(data_dir):
    server, agent = data_dir(), data_dir("agent", server=False)
    assert (len(verdicts(server)), len(verdicts(agent))) == (24, 6)
    assert faults(server, hostname="NODE-1", addresses=["192.0.2.1"]) == faults(agent) == {}
    assert faults(server, hostname="other") == {"agent/serving-kubelet.crt": ["hostname_mismatch"]}


def test_each_fault_is_found_where_it_is(data_dir):
    node = data_dir()
    node.leaf("server/tls/etcd/client", "server-ca")
    node.leaf("agent/client-kubelet", "client-ca", end=pki.from_now(days=89))
    node.leaf("server/tls/client-of-the-future", "client-ca", end=pki.from_now(days=-2))
    node.leaf("server/tls/temporary-certs/apiserver", "client-ca", end=pki.from_now(days=-2))
    node.listener(end=pki.from_now(days=-1), kind="rsa")
    node.kubeconfig(end=pki.from_now(days=5), kind="ed25519")
    (node.tls / "client-admin.crt").unlink()
    (node.tls / "request-header-ca.key").write_bytes(node.cas["client-ca"].key_pem)
    pki.issue("forged", pki.issue("k3s-client-ca")).write(node.tls / "client-scheduler", node.cas["client-ca"])
    assert faults(node) == {
        "server/tls/client-admin.crt": ["missing"],
        "server/tls/client-of-the-future.crt": ["expired"],
        "server/tls/dynamic-cert.json": ["expired"],
        "server/cred/admin.kubeconfig": ["expiring"],
        "agent/client-kubelet.crt": ["expiring"],
        "server/tls/etcd/client.crt": ["wrong_issuer"],
        "server/tls/client-scheduler.crt": ["wrong_issuer"],
        "server/tls/request-header-ca.crt": ["key_mismatch"],
    }
    assert [each["days_left"] for each in verdicts(node)[:5]] == [None, -3, -2, 4, 88]


def test_an_intermediate_and_an_operators_own_listener_are_sound(data_dir):
    node = data_dir()
    between = pki.issue("between", node.cas["client-ca"], is_ca=True)
    pki.issue("admin", between).write(node.tls / "client-admin", between)
    node.listener({"listener.cattle.io/static": "true"}, ca="client-ca")
    assert faults(node) == {}


def test_whatever_the_files_hold_the_scan_gives_reasons_and_the_brief_nothing(data_dir):
    node = data_dir()
    files = [path for path in node.path.rglob("*") if path.is_file() and path.suffix != ".key"]
    for content in (b"", b"\xff\x00\x30", b"[" * 100_000, b'{"data": {"tls.crt": 1}}', bytes(2**20 + 1)):
        for path in files:
            path.write_bytes(content)
        assert list(faults(node).values()) == [["unreadable"]] * len(files)
        assert certificates.brief(str(node.path)) == {}


def test_the_brief_names_the_first_leaf_and_ca_to_expire(data_dir):
    node, end = data_dir(), pki.from_now(days=7)
    node.listener(end=end)
    brief = certificates.brief(str(node.path))
    assert brief["leaf"]["path"].endswith("dynamic-cert.json")
    assert soonest(brief) == end
    pki.issue("old", end=(earlier := pki.from_now(days=3))).write(node.tls / "etcd/peer-ca")
    assert soonest(certificates.brief(str(node.path))) == earlier
    assert soonest(certificates.brief("/nowhere")) is None


def test_the_module(data_dir, tmp_path):
    node = data_dir()
    node.leaf("server/tls/client-admin", "client-ca", end=pki.from_now(days=100, hours=1))
    cert, key = (f"{node.path}/agent/serving-kubelet.{ending}" for ending in ("crt", "key"))
    calls = [
        {"cert_path": cert, "key_path": key, "hostname": "Node-1", "addresses": "192.0.2.1, 192.0.2.2"},
        {"kubelet_command": f"kubelet --tls-cert-file {cert} --tls-private-key-file={key}"},
        {"data_dir": str(node.path), "k3s_version": "v1.31.8+k3s1"},
        {"data_dir": str(node.path), "k3s_version": "v1.31.9+k3s1"},
        {"data_dir": str(tmp_path), "renew_before": "1d"},
        {"cert_path": cert, "key_path": key, "addresses": ["node-1"]},
    ]
    tasks = [
        {"keelson.k3s.node_cert_check": call, "register": f"r{index}", "ignore_errors": True, "check_mode": True}
        for index, call in enumerate(calls)
    ]
    content = "{{ [r0, r1, r2, r3, r4, r5] | to_json }}"
    tasks.append({"ansible.builtin.copy": {"dest": f"{tmp_path}/out", "content": content}})
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    argv = [Path(sys.executable).with_name("ansible-playbook"), tmp_path / "play.yml"]
    subprocess.run(argv, cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, check=True)

    results = json.loads((tmp_path / "out").read_text())
    assert [each.get("needs_regeneration") for each in results] == [True, False, False, True, None, None]
    assert not any(each["changed"] for each in results)
    assert results[0]["certificates"][0]["reasons"] == ["address_mismatch"]
    first = results[3]["certificates"][0]
    assert (first["path"], first["days_left"], first["reasons"]) == (f"{node.tls}/client-admin.crt", 100, ["expiring"])
    assert "no k3s certificates" in results[4]["msg"]
    assert "no IP address" in results[5]["msg"]

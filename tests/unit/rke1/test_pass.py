"""One pass against a local HTTPS server. Containers are tested with a real Docker, in the lab."""

import json
import os
import socket
import stat
import time
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.action.rancher_node_config import ActionModule
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.rke1 import node_config
from ansible_collections.keelson.k3s.plugins.module_utils.rke1 import request as rancher_request

from tests import pki
from tests.rancher_node_server import REGENERATE, TOKEN, Rancher

DEFAULTS = {name: option.get("default") for name, option in ActionModule.ARGUMENT_SPEC.items()}
NAMES = ["worker-1", "192.0.2.21"]


@pytest.fixture(autouse=True)
def no_docker(tmp_path, monkeypatch):
    """So that no test can reach the Docker of the machine that it runs on."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


@pytest.fixture
def rancher(tmp_path):
    server = Rancher(tmp_path, tmp_path / "node")
    yield server
    server.close()


@pytest.fixture
def run(rancher):
    def one_pass(check_mode=False, **options):
        given = {"server": rancher.url, "token": TOKEN, "ca_path": rancher.ca_path, "retry_delay": 0.01, "timeout": 20}
        settings = rancher_request.settings({**DEFAULTS, **given, "hostname": NAMES[0], "address": NAMES[1], **options})
        rancher.requests.clear()
        result = node_config.run(**settings, check_mode=check_mode)
        assert TOKEN not in json.dumps(result)
        assert "PRIVATE KEY" not in json.dumps(result)
        return result

    return one_pass


@pytest.fixture
def with_kubelet(rancher):
    rancher.processes = {"kubelet": {"image": "tools:1", "command": ["kubelet", *rancher.kubelet_flags]}}


def test_the_request(rancher, run):
    options = {"roles": ["Control-Plane, etcd"], "labels": "a=b,c", "taints": ["k=v:NoSchedule"]}
    run(server=f" {rancher.url.upper()}/dashboard/ ", token=f"{TOKEN}\r\n", internal_address="10.0.0.1", **options)
    custom = {"address": NAMES[1], "internalAddress": "10.0.0.1", "roles": ["controlplane", "etcd"]}
    custom.update(label={"a": "b", "c": ""}, taints=["k=v:NoSchedule"])
    node = {"requestedHostname": NAMES[0], "etcd": True, "controlPlane": True, "worker": False, "customConfig": custom}
    assert rancher.params == [{"node": node}]
    assert (rancher.header("X-API-Tunnel-Token"), rancher.header(REGENERATE)) == ([TOKEN], [None])


def test_files_are_written_privately_once_and_not_in_check_mode(rancher, run):
    rancher.files = {f"{rancher.root}/a/b/cloud-config": b"\x00\xff"}
    foreseen = run(check_mode=True)
    assert not rancher.root.exists()
    assert run() == foreseen
    assert (foreseen["changed"], foreseen["interval"], foreseen["cluster_name"]) == (True, 120, "c-abcde")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in rancher.root.rglob("*")}
    files = ["cloud-config", "kube-ca.pem", "kube-node.pem", "kube-node-key.pem", "kubecfg-kube-node.yaml"]
    assert modes == {**dict.fromkeys(["a", "b", "ssl"], 0o700), **dict.fromkeys(files, 0o600)}
    assert (rancher.root / "a/b/cloud-config").read_bytes() == b"\x00\xff"
    assert not run()["changed"]
    os.chmod(key := rancher.root / "ssl/kube-node-key.pem", 0o644)
    assert run()["actions"] == [f"make {key} private"]
    assert stat.S_IMODE(key.stat().st_mode) == 0o600


def test_a_k3s_node_has_no_plan(rancher, run):
    rancher.driver = "k3s"
    result = run()
    assert (result["changed"], result["has_plan"], result["interval"], "failed" in result) == (False, False, 120, False)


def test_passing_trouble_is_waited_out(rancher, run):
    rancher.script = [(503, "")] * 5 + [(500, "cluster not found")] * 3 + [(502, "x"), (200, '{"cer'), lambda _: None]
    assert run()["has_plan"]
    assert len(rancher.requests) == 12


@pytest.mark.parametrize(
    ("options", "exists", "what"),
    [({"hostname": "gone"}, True, "node"), ({"token": "other"}, True, "cluster"), ({}, False, "cluster")],
)
def test_not_found_is_typed_and_comes_after_three_retries(rancher, run, options, exists, what):
    rancher.cluster_exists = exists
    result = run(**options)
    assert (result["failed"], result["not_found"], len(rancher.requests)) == (True, what, 4)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((401, ""), "dropping the X-API-Tunnel-Token"),
        ((403, f"bad {TOKEN}"), "403 (bad ********)"),
        ((404, "default backend"), "another server"),
        ((302, ""), "Redirects are not followed"),
        ((200, "[]"), "malformed"),
        ((200, '{"certs": "[1]"}'), "malformed: certs"),
        ((200, '{"processes": {"a": {"image": "i", "env": [1]}}}'), "malformed: the process a"),
        ((200, '{"files": [{"name": "/a", "contents": "!"}]}'), "malformed: the contents of /a"),
        ((200, '{"files": [{"name": "relative"}]}'), "no plain absolute path"),
    ],
)
def test_a_reply_that_waiting_cannot_mend_fails_at_once(rancher, run, reply, words):
    rancher.script = [reply]
    result = run(check_mode=True)
    assert words in result["msg"]
    assert (len(rancher.requests), result["changed"], "not_found" in result) == (1, False, False)


def test_an_untrusted_server_gets_no_token(rancher, run, tmp_path):
    assert "is not trusted" in run(ca_path=pki.issue("other").write(tmp_path / "other")[0])["msg"]
    assert "is not trusted" in run(ca_path=None)["msg"]
    assert "is not trusted" in run(server=rancher.url.replace("127.0.0.1", "localhost"))["msg"]
    with pytest.raises(KeelsonError, match="Cannot load the CA"):
        run(ca_path=f"{tmp_path}/absent")
    assert rancher.requests == []


def test_every_wait_ends(rancher, run, tmp_path):
    def trickle(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n")
        for _ in range(100):
            handler.wfile.write(b" ")
            time.sleep(0.1)

    rancher.script = [trickle]
    assert "ran out while waiting for a reply" in run(timeout=1)["msg"]
    rancher.processes = {"a": {"image": "tools:1"}}
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(f"{tmp_path}/s")
        silent.listen()
        assert "waiting for Docker" in run(timeout=2, docker_host=f"unix://{tmp_path}/s")["msg"]
    rancher.driver = ""
    assert "last seen: 503" in run(timeout=1)["msg"]


@pytest.mark.usefixtures("with_kubelet")
@pytest.mark.parametrize(
    ("names", "hours", "reasons"),
    [(NAMES, 73, []), (NAMES, 71, ["expiring"]), (["x"], 99, ["hostname_mismatch", "address_mismatch"])],
)
def test_regeneration_is_asked_for_when_needed_and_then_kept(rancher, run, names, hours, reasons):
    rancher.kubelet = pki.issue("kubelet", rancher.ca, names, pki.from_now(hours=hours))
    (rancher.root / "ssl").mkdir(parents=True)
    Path(rancher.cert_path).write_bytes(rancher.kubelet.pem)
    Path(rancher.key_path).write_bytes(rancher.kubelet.key_pem)
    assert run(certs_only=True, check_mode=True)["certificate_reasons"] == reasons
    assert rancher.header(REGENERATE) == [None]
    assert run(certs_only=True)["certificate_reasons"] == reasons
    assert rancher.header(REGENERATE) == ([None, "true"] if reasons else [None])
    assert (Path(rancher.cert_path).read_bytes() != rancher.kubelet.pem) == bool(reasons)
    assert run(certs_only=True)["actions"] == []


@pytest.mark.usefixtures("with_kubelet")
def test_regeneration_is_asked_for_once_even_if_rancher_declines(rancher, run):
    rancher.generates, rancher.version = False, 2
    result = run(certs_only=True)
    assert (rancher.header(REGENERATE), rancher.applied) == ([None, "true"], 0)
    assert "generate_serving_certificate" in result["warnings"][0]


@pytest.mark.usefixtures("with_kubelet")
def test_a_plan_that_failed_is_not_acknowledged(rancher, run):
    rancher.version = 2
    result = run()
    assert "Docker does not answer at" in result["msg"]
    assert "absent.sock" in result["msg"]
    assert (result["changed"], rancher.applied) == (True, 0)


def test_the_acknowledgement(rancher, run):
    rancher.version = 7
    assert run(check_mode=True)["interval"] == 35
    assert rancher.applied == 0
    result = run()
    assert [params.get("nodeVersion") for params in rancher.params] == [None, 7, 7]
    assert rancher.header(REGENERATE) == [None, "false", "false"]
    assert (rancher.applied, result["node_version"], result["interval"]) == (7, 7, 120)
    assert not run()["changed"]
    rancher.version, rancher.takes_acknowledgements = 8, False
    assert "after 5 acknowledgements" in run()["msg"]


@pytest.mark.parametrize(
    "options",
    [
        {"server": "http://127.0.0.1"},
        {"server": "https://user:secret@127.0.0.1:99999"},
        {"token": "a\r\nsecret: 1"},
        {"token": 123},
        {"hostname": " "},
        {"roles": ["master"]},
        {"timeout": "0"},
        {"retry_delay": 0},
        {"docker_host": "tcp://127.0.0.1:1"},
    ],
)
def test_bad_options_are_named(rancher, run, options):
    with pytest.raises(KeelsonError, match=next(iter(options))) as raised:
        run(**options)
    assert "secret" not in str(raised.value)
    assert rancher.requests == []

"""Drop-ins and the systemd unit: reading them from real files, and what they do to our keys."""

import json
import subprocess
import sys

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import config_sources, network
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.sources import read_sources

from tests.lab.base import CHECKOUT

OURS = "token: hunter2\ntls-san: [a]\nkubelet-arg: [max-pods=50]\ndata-dir: /srv/k3s\n"


def drop_in(text):
    return {"drop_ins": {"/etc/rancher/k3s/config.yaml.d/50-site.yaml": text}}


@pytest.mark.parametrize(
    ("sources", "name", "words"),
    [
        (drop_in("token: hunter3"), "override", "50-site.yaml"),
        (drop_in("tls-san: b"), "override", "tls-san"),
        (drop_in("tls-san: []"), "override", "tls-san"),
        (drop_in("token-file: /token"), "override", "token-file"),
        (drop_in("kubelet-arg+: max-pods=60"), "override", "kubelet-arg"),
        (drop_in("cluster-reset: true"), "reset", "every start"),
        (drop_in("debug: 'yes'"), "value", "Write true"),
        (drop_in("node-ip: 198.18.0.11, fd00::11"), "value", "cannot read"),
        (drop_in("debug: maybe"), "value", "50-site.yaml"),
        (drop_in("token: 'hunter3"), "syntax", "line 1"),
        (drop_in("cluster-cidr: 10.43.0.0/16"), "range-overlap", "10.43.0.0/16"),
        ({"arguments": ["--debug", "--data-dir", "/other"]}, "override", "/other"),
        ({"arguments": ["-t", "hunter2"]}, "override", "two names"),
        ({"arguments": ["--no-deploy=traefik"]}, "wrong-version", "command line"),
        ({"arguments": ["-c", "/other.yaml"]}, "override", "/other.yaml"),
        ({"environment": {"K3S_CONFIG_FILE": "/other.yaml"}}, "override", "/other.yaml"),
        ({"environment": {"K3S_TOKEN_FILE": "/token"}}, "override", "token-file"),
        ({"environment": {"K3S_DATA_DIR": "/other"}}, "override", "K3S_DATA_DIR"),
    ],
)
def test_overrides(check, sources, name, words):
    (problem,) = check(OURS, sources=sources).problems
    assert problem.check == name
    assert words in problem.message
    assert "hunter" not in problem.message


def test_harmless_settings_count_in_effective_but_are_not_written(check):
    sources = {
        **drop_in("tls-san+: b\ntoken: hunter2\nservice-cidr: 10.81.0.0/16"),
        "arguments": ["--tls-san", "c", "--cluster-init"],
        "environment": {"K3S_TOKEN": "loses", "K3S_NODE_NAME": "edge"},
    }
    found = check(OURS, sources=sources)
    assert (found.problems, found.config) == ([], check(OURS).config)
    assert {"a", "b", "c", "edge", "10.81.0.1"} <= set(found.effective["sans"])
    assert found.effective["datastore"] == "etcd"


def test_an_unknown_key_in_a_drop_in_stops_only_those_that_die_of_it(check):
    sources = drop_in("tls_san: a")
    assert check("", sources=sources).valid
    assert not check("", "v1.21", sources=sources).valid
    assert not check("", role="agent", sources=sources).valid


def test_a_unit_that_reads_another_file_does_not_concern_a_custom_path(check):
    assert check(OURS, sources={"path": "/tmp/config.yaml", "arguments": ["--token=other"]}).valid


def test_precedence():
    sources = {
        "text": "node-name: file\ntls-san: a\ndebug: maybe\nnonsense: 1\nv: 1",
        "drop_ins": {"d/9.yaml": "v: 9", "d/10.yaml": "v: 10\ntls-san+: [b]", "d/5.yaml": "{"},
        "arguments": ["--node-name=flag", "--docker", "--tls-san", "c", "stray", "--v=3"],
        "environment": {"K3S_NODE_NAME": "variable", "K3S_URL": "https://a:6443"},
    }
    expected = {"node-name": "flag", "tls-san": ["a", "b", "c"], "v": 9, "docker": True, "server": "https://a:6443"}
    assert read_sources(sources) == expected


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def collect(root):
    return config_sources.collect(str(root / "config.yaml"), "k3s", [str(root / "etc"), str(root / "lib")])


def test_collect_on_a_bare_host(tmp_path):
    empty = {"text": None, "mode": None, "drop_ins": {}, "arguments": [], "environment": {}}
    assert collect(tmp_path) == {"path": str(tmp_path / "config.yaml"), **empty}
    (tmp_path / "config.yaml").mkdir()
    with pytest.raises(KeelsonError, match="not a regular file"):
        collect(tmp_path)


def test_collect_what_the_install_script_leaves(tmp_path):
    unit = (
        f"[Service]\nEnvironmentFile=-{tmp_path}/absent\nEnvironmentFile=-{tmp_path}/%N.env\nExecStartPre=/bin/true\n"
        "ExecStart=/usr/local/bin/k3s \\\n    server \\\n# a comment\n\t'--node-label' \\\n\t'a=b c' \\\n\n"
    )
    variables = 'K3S_TOKEN=\'a"b $c\'\n#K3S_DEBUG=1\nK3S_URL="https://a\\""\r\nK3S_NODE_NAME = edge \n'
    files = {"config.yaml": "v: 1", "config.yaml.d/.a.YML": "v: 2", "config.yaml.d/b.bak": "v: 3"}
    write(tmp_path, {**files, "etc/k3s.service": unit, "lib/k3s.service": "", "k3s.env": variables})
    (tmp_path / "config.yaml").chmod(0o640)
    found = collect(tmp_path)
    assert (found["text"], found["mode"], list(found["drop_ins"].values())) == ("v: 1", 0o640, ["v: 2"])
    assert found["arguments"] == ["--node-label", "a=b c"]
    assert found["environment"] == {"K3S_TOKEN": 'a"b $c', "K3S_URL": 'https://a"', "K3S_NODE_NAME": "edge"}


def test_collect_follows_systemd_drop_ins(tmp_path):
    files = {
        "lib/k3s.service": "[Service]\nExecStart=/bin/k3s server --docker\nEnvironment=OLD=1",
        "lib/k3s.service.d/10-a.conf": "[Service]\nEnvironment=SHADOWED=1",
        "etc/k3s.service.d/10-a.conf": '[Service]\nEnvironment=\nEnvironment="MORE=--v 2" NAME=edge',
        "etc/k3s.service.d/20-b.conf": "[Service]\nExecStart=\nExecStart=/bin/k3s server $MORE --node-name=${NAME}%%",
    }
    write(tmp_path, files)
    found = collect(tmp_path)
    assert found["arguments"] == ["--v", "2", "--node-name=edge%"]
    assert found["environment"] == {"MORE": "--v 2", "NAME": "edge"}


@pytest.mark.lab
def test_network_in_a_namespace():
    script = """
        ip link add one type veth peer name two; ip link set one up; ip link set two up
        ip link add idle type veth peer name idle2
        ip address add 192.0.2.5/24 dev one; ip address add 169.254.1.1/16 dev two
        ip address add 198.51.100.5/24 dev two; ip address add 198.51.100.6/24 dev two
        ip address add fd00::5/64 dev one nodad
        ip route add default via 192.0.2.1 metric 200; ip route add default via 198.51.100.1 metric 100
        ip route add default via 192.0.2.1 table 7; ip route add default via fd00::1
        "$0" -c "import json, $1; print(json.dumps($1.collect()))"
    """
    command = ["unshare", "--net", "sh", "-ec", script, sys.executable, network.__name__]
    found = json.loads(subprocess.run(command, cwd=CHECKOUT / "collections", check=True, capture_output=True).stdout)
    assert (found["default_addresses"], found["default_interface"]) == (["198.51.100.5", "fd00::5"], "two")
    assert found["interfaces"]["two"] == {"up": True, "addresses": ["198.51.100.5", "198.51.100.6"]}
    assert found["interfaces"]["idle"] == {"up": False, "addresses": []}

"""What the plan refuses, Kubernetes' real programs refuse, and what it takes, they take."""

import json
import random
import re
import subprocess

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.config import argument_forms
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.arguments import CHECK
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.evaluate import evaluate
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.host import Host
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.arguments import table
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

from tests.api.server import NEWEST, OLDEST
from tests.arguments import programs
from tests.lab.kube import binaries

MINORS = [pytest.param(each, marks=[] if each in (OLDEST, NEWEST) else pytest.mark.long) for each in programs.AVAILABLE]
SAMPLES = {"bool": "False", "int": "1", "float": ".5", "duration": "1h1.5s"}
WRITTEN = [
    "max-pods=0x1_0",
    "max-pods=1.5",
    "max-pods=",
    "max-pods",
    "max_pods=5",
    "maxPods=5",
    "fail-swap-on",
    "fail-swap-on=no",
    "sync-frequency=0",
    "sync-frequency=30",
    "sync-frequency=1d",
    "eviction-hard=",
    "kube-reserved=cpu:1",
    "eviction-hard=memory.available=100Mi",
    "eviction-hard=memory.available < 100Mi, nodefs.available<5%,",
    "feature-gates=AllBeta",
    "feature-gates=AllBeta=yes",
    "feature-gates= AllBeta = T ,",
]


class Minor:
    def __init__(self, name):
        self.folder = binaries(name)
        self.version = Version.parse(programs.version(self.folder))

    def refuses(self, program, item, checks=(CHECK,)):
        config = {f"{program}-arg": [item]}
        found = evaluate(config, role="server", version=self.version, host=Host("node", ("192.0.2.1",)))
        return any(problem.check in checks for problem in found.problems)

    def parses(self, program, *items):
        """As k3s does, this gives a bare name the value true."""
        words = [f"--{item}" if "=" in item else f"--{item}=true" for item in items]
        return "Kubernetes v1." in programs.run(self.folder / program, *words, "--version")

    def judged(self, kind):
        """Return the names of any minor, but for those that depend on the build."""
        return [name for name, minors in table()[kind].items() if minors.get(self.version.minor) not in ("some", "k3s")]

    def gates(self):
        """Return each setting of each gate of any minor that the plan takes, and each that it refuses."""
        settings = [(name, value) for name in self.judged("gate") for value in ("true", "false")]
        refused = [each for each in settings if self.refuses("kube-apiserver", "feature-gates={}={}".format(*each))]
        return sorted({*settings} - {*refused}), refused


@pytest.fixture(scope="module", params=MINORS)
def minor(request):
    return Minor(request.param)


@pytest.mark.parametrize("program", programs.STOPPERS)
def test_the_flags_are_those_of_the_program(minor, program):
    real = programs.flags(minor.folder / program)
    items = {name: f"{name}={SAMPLES.get(real.get(name), '')}" for name in {*real, *minor.judged(program)}}
    assert {name for name, item in items.items() if not minor.refuses(program, item)} == {*real}
    typed = [name for name in real if real[name] in SAMPLES and name != "help"]
    assert minor.parses(program, *(items[name] for name in typed))
    assert all(minor.refuses(program, f"{name}=x", (CHECK, "range")) for name in typed)
    assert not minor.parses(program, f"{typed[0]}=x")


def test_a_value_is_judged_as_the_kubelet_judges_it(minor):
    assert [item for item in WRITTEN if minor.refuses("kubelet", item) == minor.parses("kubelet", item)] == []


def test_the_gates_that_are_taken_exist_and_some_that_are_refused_do_not(minor):
    taken, refused = minor.gates()
    assert len(taken) > 150
    assert programs.refused_gate(minor.folder, dict(taken)) is None
    assert programs.refused_gate(minor.folder, dict(reversed(taken))) is None
    locked = [each for each in refused if each[0] in dict(taken)]
    for name, value in [*random.Random(1).sample(refused, 3), *random.Random(1).sample(locked, 3)]:
        assert programs.refused_gate(minor.folder, {name: value})[0] == name


@pytest.mark.long
def test_every_gate_that_is_refused_is_refused_by_the_apiserver(minor):
    taken, refused = minor.gates()
    code, locked = (minor.folder / "kube-apiserver").read_bytes(), dict(taken)
    # A program cannot know a name that it does not hold.
    asked = [(name, value) for name, value in refused if name in locked or (value == "true" and name.encode() in code)]
    assert [each for each in asked if not programs.refused_gate(minor.folder, dict([each]))] == []


def test_the_admission_plugins_are_those_of_the_apiserver(minor):
    names = [*table()["plugin"], "podsecurity"]
    # With no etcd it lists all that is wrong, and ends.
    ending = [*programs.STOPPERS["kube-apiserver"][:2], "--tls-cert-file=/dev/null", "--tls-private-key-file=/dev/null"]
    said = programs.run(minor.folder / "kube-apiserver", *ending, f"--enable-admission-plugins={','.join(names)}")
    refused = {name for name in names if minor.refuses("kube-apiserver", f"enable-admission-plugins={name}")}
    assert refused == set(re.findall(r'plugin \\?"(\w+)\\?" is unknown', said))


@pytest.mark.parametrize(
    ("name", "text", "as_k3s_writes_it"),
    [
        ("quota-backend-bytes", "8589934592", 8589934592),
        ("quota-backend-bytes", "8GB", "8GB"),
        ("heartbeat-interval", "500ms", "500ms"),
        ("pre-vote", "TRUE", True),
        ("pre-vote", "1", 1),
        ("quota-backend-byes", "8GB", "8GB"),
    ],
)
def test_etcd_passes_over_an_unknown_key_and_exits_on_a_wrong_type(name, text, as_k3s_writes_it, tmp_path):
    form = table()["etcd"].get(name, {}).get(4, "text")
    # The state is invalid, so etcd ends once it has read the file.
    (tmp_path / "config").write_text(json.dumps({name: as_k3s_writes_it, "initial-cluster-state": "x"}))
    argv = [binaries(NEWEST) / "etcd", "--config-file=config"]
    said = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False).stderr
    assert ("cannot unmarshal" if argument_forms.wanted_by_etcd(form, text) else "unexpected clusterState") in said

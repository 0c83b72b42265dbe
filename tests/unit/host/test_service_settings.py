"""k3s_service_environment and k3s_service_options, written to a tree and read back as the init system would."""

import stat
import subprocess

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node import bin_dir, notes
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host import service_settings
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system import init, unit
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.host import service

from tests.unit.host.trees import make_plan

AWKWARD = """a "b" 'c' $HOME `id` \\n %n # hunter2\\"""


def apply(host, **variables):
    node = host.node("s1", "192.0.2.1", **variables)
    assert make_plan(node).findings.problems == []
    for step in node.steps:
        assert step.restart and "hunter2" not in str(step.diff)
        getattr(service_settings, step.call.function.partition(".")[2])(**step.call.arguments, machine=host.machine)
    return [step.what for step in node.steps]


@pytest.mark.parametrize(
    ("name", "path"), [("debian", "/etc/systemd/system/k3s.service.env"), ("alpine", "/etc/rancher/k3s/k3s.env")]
)
def test_the_environment_stays_text_is_private_and_is_undone(tree, name, path):
    host, wanted = tree(name).put({path: "OWN=1\n"}), {"ODD": AWKWARD}
    assert apply(host, k3s_service_environment=wanted) == ["service environment"]
    file = host.root / path[1:]
    assert subprocess.check_output(["sh", "-c", '. "$0"; printf %s "$OWN$ODD"', file], text=True) == f"1{AWKWARD}"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert apply(host, k3s_service_environment=wanted) == []
    assert (apply(host), file.read_text()) == (["service environment"], "OWN=1\n")


def test_the_options_are_a_drop_in_that_is_undone(tree):
    host, path = tree(), "/etc/systemd/system/k3s.service.d/keelson.conf"
    wanted = {
        "CPUQuota": "50%",
        "After": "srv.mount",
        "ExecStartPre": ["/bin/a hunter2", "-/bin/b"],
        "PrivateTmp": False,
    }
    assert apply(host, k3s_service_options=wanted) == ["service options"]
    assert host.machine.read(path).split("\n", 1)[1] == (
        "[Unit]\nAfter=srv.mount\n[Service]\nCPUQuota=50%\n"
        "ExecStartPre=/bin/a hunter2\nExecStartPre=-/bin/b\nPrivateTmp=no\n"
    )
    assert "systemctl daemon-reload" in host.commands
    assert apply(host, k3s_service_options=wanted) == []
    assert (apply(host), host.machine.read(path)) == (["service options"], None)


def test_openrc_has_no_directives(tree):
    plan = make_plan(tree("alpine").node("s1", "192.0.2.1", k3s_service_options={"Nice": 5}))
    assert "this host runs OpenRC" in plan.findings.problems[0]


@pytest.mark.parametrize("value", [{"GOGC": 50}, ["GOGC=50"], "\ufeffGOGC = 50\r\n", "GOGC: 50", '# a\nGOGC="50"'])
def test_forms_of_the_environment(value):
    assert service.environment(value) == {"GOGC": "50"}


@pytest.mark.parametrize("value", [{"Service": {"Nice": 5}}, "[Service]\r\nNice=5\r\n", ["Nice=5"], "{Nice: 5}"])
def test_forms_of_the_options(value):
    assert service.drop_in(value) == service.drop_in({"Nice": 5})


@pytest.mark.parametrize(
    ("read", "value", "words"),
    [
        (service.environment, {"A": "hunter2\nB=1"}, "one line"),
        (service.environment, {"A hunter2": "1"}, "no name of a variable"),
        (service.environment, ["hunter2"], "without `=`"),
        (service.environment, {"K3S_TOKEN": "hunter2"}, "Set token in k3s_config"),
        (service.environment, {"https_proxy": "hunter2"}, "Set k3s_proxy"),
        (service.environment, ["A=1", "A=hunter2"], "two values"),
        (service.drop_in, {"Nice": "5\nExecStart=hunter2"}, "one line"),
        (service.drop_in, {"Nice": "hunter2\\"}, "backslash"),
        (service.drop_in, {"memory_max": "1G"}, "no directive"),
        (service.drop_in, {"KillMode": "mixed"}, "outlive a restart"),
        (service.environment, {"V": 1.10}, "Put it in quotes"),
        (service.drop_in, {"TimeoutStopSec": [1.50]}, "Put it in quotes"),
        (service.drop_in, {"UMask": 0o77}, "Put it in quotes"),
        (service.drop_in, {"Service": {"RuntimeDirectoryMode": 0o750}}, "Put it in quotes"),
    ],
)
def test_a_bad_value_is_named_and_not_quoted(read, value, words):
    with pytest.raises(KeelsonError, match=words) as caught:
        read(value)
    assert "hunter2" not in str(caught.value)


def test_another_folder_for_the_binary_is_remembered_and_never_changed(tree, tmp_path, monkeypatch):
    monkeypatch.setattr(notes, "CONFIG_DIR", str(tmp_path))
    node = tree().node("s1", "192.0.2.1", k3s_bin_dir=" /opt/bin/ ")
    node.survey["unit"] = {"wanted": unit.render("server")}
    assert make_plan(node).findings.problems == []
    bin_dir.choose(**node.steps[0].call.arguments)
    monkeypatch.setattr(init, "is_openrc", lambda: False)
    assert "ExecStart=/opt/bin/k3s server" in node.survey["unit"]["wanted"] == init.definition("server")[1]
    assert (bin_dir.staged_binary(), bin_dir.tool_links()[0]) == ("/opt/bin/.k3s.staged", "/opt/bin/kubectl")
    assert apply(tree(), joined=True) == []
    moved = tree().node("s1", "192.0.2.1", joined=True, k3s_bin_dir="/usr/bin")
    moved.survey["record"]["started"] = {"profile": {}}
    assert "k3s is installed in /opt/bin, and is not moved" in make_plan(moved).findings.problems[0]


@pytest.mark.parametrize("folder", ["opt/bin", "/", "/opt/my bin", "/opt/../etc", "/opt/%n"])
def test_a_folder_that_a_unit_could_misread_is_refused(tree, folder):
    assert "Write a full path" in make_plan(tree().node("s1", "192.0.2.1", k3s_bin_dir=folder)).findings.problems[0]


def test_a_mode_in_quotes_stays_as_it_was_written():
    assert service.drop_in({"UMask": "0077", "Nice": 5}).splitlines()[-2:] == ["Nice=5", "UMask=0077"]


def test_a_directive_that_systemd_would_ignore_is_refused(tree):
    host = tree().put({"/usr/lib/systemd/systemd": ""})
    items = "[Unit]\nRequiresMountsFor=PATH [...]\n\n[Service]\nNice=NICE\n\n[Socket]\nBacklog=UNSIGNED\n"
    host.answers["/usr/lib/systemd/systemd --dump-configuration-items"] = items

    def problems(options, **variables):
        return make_plan(host.node("s1", "192.0.2.1", k3s_service_options=options, **variables)).findings.problems

    assert problems({"RequiresMountsFor": "/srv", "Nice": 5}) == []
    (slip,) = problems({"RequiresMountFor": "/srv"})
    assert "Did you mean RequiresMountsFor?" in slip and "unknown-directive" in slip
    assert "has Backlog" in problems({"Backlog": 5})[0]
    host.answers["/usr/lib/systemd/systemd --dump-configuration-items"] = 1
    assert problems({"Backlog": 5}) == []


@pytest.mark.parametrize("name", ["StopPropagatedFrom", "JoinsNamespaceOf", "OnFailureJobMode", "CollectMode"])
def test_a_directive_of_the_unit_is_not_put_where_it_would_be_ignored(name):
    assert service.drop_in({name: "a"}).splitlines()[1] == "[Unit]"

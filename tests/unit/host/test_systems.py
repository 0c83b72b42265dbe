"""What the lab cannot boot: other distributions, SELinux, a Raspberry Pi, and a kernel of the host's own."""

import os
import stat
from types import SimpleNamespace

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import system
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host import (
    distribution,
    kernel,
    proxy,
    raspberry,
    selinux,
    survey,
    undo,
)
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.host import plan as feature

from tests.unit.host.trees import SYSTEMS, make_plan, step

ENFORCING = {"/sys/fs/selinux/enforce": "1"}
POLICY = {"/var/lib/selinux/targeted/active/modules/200/k3s/cil": ""}
CMDLINE = "console=serial0,115200 root=PARTUUID=ab-02 rootwait"
PI = {
    "/proc/device-tree/model": "Raspberry Pi 4 Model B Rev 1.4\0",
    "/proc/cmdline": "coherent_pool=1M cgroup_disable=memory console=ttyS0,115200 root=PARTUUID=ab-02 rootwait\n",
    "/sys/fs/cgroup/cgroup.controllers": "cpuset cpu io pids\n",
}


def planned(host, **variables):
    node = host.node("s1", "192.0.2.1", **variables)
    return node, make_plan(node).findings


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_plain_host_of_any_system_has_nothing_to_do(tree, name):
    host = tree(name)
    node, findings = planned(host)
    assert (node.steps, findings.problems, findings.warnings, host.commands) == ([], [], [], [])
    assert node.survey["host"]["system"]["family"] in ("debian", "rhel", "suse", "arch", "alpine")


@pytest.mark.parametrize(
    ("name", "build", "installer"),
    [
        ("rocky8", "centos/8", "dnf"),
        ("rhel9", "centos/9", "dnf"),
        ("alma10", "centos/9", "dnf"),
        ("amazon2", "centos/7", "yum"),
        ("leap", "microos", "zypper"),
        ("sles16", "slemicro", "zypper"),
    ],
)
def test_selinux_gets_its_policy_and_stays_enforcing(tree, name, build, installer):
    host = tree(name).put(ENFORCING)
    node, _ = planned(host)
    arguments = step(node, "install k3s-selinux").call.arguments
    with pytest.raises(KeelsonError, match="SELinux has no module k3s"):
        selinux.install(**arguments, machine=host.machine)
    host.answers[installer] = lambda _: host.put(POLICY) and ""
    selinux.install(**arguments, machine=host.machine)
    assert host.commands[-1].split()[:: len(host.commands[-1].split()) - 1] == [installer, "k3s-selinux"]
    assert f"/k3s/stable/common/{build}/noarch\nenabled=1\ngpgcheck=1\n" in host.machine.read(arguments["repo"]["path"])
    assert node.wanted.config == {"selinux": True}
    assert planned(host)[0].steps == []


@pytest.mark.parametrize(("name", "build"), [("coreos", "coreos"), ("slemicro", "slemicro")])
def test_an_image_based_host_reboots_for_the_policy_only_with_consent_and_never_while_it_serves(tree, name, build):
    host = tree(name).put(ENFORCING)
    assert "k3s_allow_reboot" in planned(host)[1].problems[0]
    assert "k3s is running there" in planned(host, joined=True, k3s_allow_reboot=True)[1].problems[0]
    node = host.node("s1", "192.0.2.1", k3s_allow_reboot=True)
    node.local = True
    assert "Ansible does not reboot" in make_plan(node).findings.problems[0]
    node, _ = planned(host, k3s_allow_reboot="Yes")
    assert [(each.phase, each.reboot) for each in node.steps] == [("before", True), ("rebooted", False)]
    assert f"/common/{build}/" in node.steps[0].call.arguments["repo"]["text"]
    selinux.install(**node.steps[0].call.arguments, machine=host.machine)
    assert host.commands[-1].startswith(SYSTEMS[name][1])


def test_a_repository_out_of_reach_is_taken_out_again(tree):
    host = tree("rhel9").put(ENFORCING)
    host.answers["dnf"] = 1
    with pytest.raises(KeelsonError, match="k3s_selinux_package"):
        selinux.install(**planned(host)[0].steps[0].call.arguments, machine=host.machine)
    assert host.machine.glob("/etc/yum.repos.d/*") == []


def test_offline_the_policy_comes_from_a_file_or_the_hosts_own_repositories(tree, tmp_path):
    host, rpm, received = tree("rhel9").put(ENFORCING), tmp_path / "policy.rpm", []
    assert planned(host, k3s_airgap_dir=str(tmp_path))[0].steps[0].call.arguments["repo"] is None
    assert "Could not read k3s_selinux_package" in planned(host, k3s_selinux_package=str(rpm))[1].problems[0]
    rpm.write_text("<html>")
    assert "not an RPM" in planned(host, k3s_selinux_package=str(rpm))[1].problems[0]
    rpm.write_bytes(b"\xed\xab\xee\xdb policy")

    def dnf(argv):
        with open(argv[-1], "rb") as file:
            received.append(file.read())
        host.put(POLICY)

    host.answers["dnf"] = dnf
    selinux.install(**planned(host, k3s_selinux_package=str(rpm))[0].steps[0].call.arguments, machine=host.machine)
    assert received == [rpm.read_bytes()]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"joined": True}, None),
        ({"joined": True, "k3s_selinux": "true"}, True),
        ({"k3s_selinux": False}, None),
        ({"config": {"selinux": False}}, False),
    ],
)
def test_containers_are_not_confined_behind_the_operators_back(tree, variables, expected):
    assert planned(tree("rhel9").put(ENFORCING | POLICY), **variables)[0].wanted.config.get("selinux") is expected


@pytest.mark.parametrize(
    ("files", "active"),
    [
        ({"/boot/cmdline.txt": CMDLINE}, "/boot/cmdline.txt"),
        ({"/boot/cmdline.txt": "DO NOT EDIT THIS FILE\n\nIt has moved"}, "/boot/firmware/cmdline.txt"),
        ({"/boot/firmware/cmdline.txt": "root=/dev/old rootwait"}, "/boot/cmdline.txt"),
        ({"/boot/firmware/config.txt": "[all]\r\ncmdline=own.txt\r\n"}, "/boot/firmware/own.txt"),
        (
            {
                "/boot/firmware/config.txt": "[all]\nos_prefix=current/\n[tryboot]\nos_prefix=new/\n[all]\n",
                "/boot/firmware/new/cmdline.txt": CMDLINE,
            },
            "/boot/firmware/current/cmdline.txt",
        ),
    ],
)
def test_a_pi_has_its_active_boot_file_changed_and_its_kernel_checked(tree, files, active):
    host = tree().put(PI | files | {active: f"{CMDLINE}\r\n"})
    node, findings = planned(host)
    assert (node.steps, "k3s_allow_reboot" in findings.problems[0]) == ([], True)
    change, check = planned(host, k3s_allow_reboot=True)[0].steps
    assert (change.reboot, check.phase) == (True, "rebooted")
    for _ in range(2):
        raspberry.enable_cgroups(**change.call.arguments, machine=host.machine)
    assert host.machine.read(active) == change.diff["after"] == f"{CMDLINE} cgroup_memory=1 cgroup_enable=memory\n"
    assert host.machine.read(f"{active}.before-k3s") == f"{CMDLINE}\r\n"
    assert planned(host, k3s_allow_reboot=True)[0].steps[0].reboot, "the reboot is still owed"
    with pytest.raises(KeelsonError, match="not what this Pi boots from"):
        raspberry.verify(**check.call.arguments, machine=host.machine)
    host.put({"/proc/cmdline": host.machine.read(active)})
    assert planned(host, k3s_allow_reboot=True)[0].steps == [], "a reboot that did not help is not repeated"
    host.put({"/sys/fs/cgroup/cgroup.controllers": "cpuset cpu memory"})
    assert raspberry.verify(**check.call.arguments, machine=host.machine) == {}


def test_a_pi_with_another_boot_loader_has_no_file_changed(tree):
    node, findings = planned(tree("arch").put(PI | {"/boot/boot.txt": "setenv bootargs"}), k3s_allow_reboot=True)
    assert (node.steps, "none is changed" in findings.warnings[0]) == ([], True)


def test_the_flags_go_before_inits_arguments():
    line = 'root=x cgroup_disable=memory a="b c" -- single\n# old\n'
    assert raspberry.with_cgroups(line) == 'root=x a="b c" cgroup_memory=1 cgroup_enable=memory -- single\n# old\n'


def kernel_tree(host, release="6.1.0", lacking=()):
    names = {"br_netfilter", "nf_conntrack", "xt_conntrack", "vxlan", "overlay", "dm-crypt"} - set(lacking)
    return host.put(
        {
            "/proc/sys/kernel/osrelease": release,
            f"/lib/modules/{release}/modules.dep": "".join(f"kernel/{name}.ko.xz:\n" for name in names),
            f"/lib/modules/{release}/modules.builtin": "kernel/net/ip_vs.ko\n",
            "/proc/sys/vm/max_map_count": "65530\n",
            "/proc/sys/net/ipv4/conf/eth0.100/rp_filter": "2\n",
        }
    )


def test_modules_and_sysctls_are_set_now_kept_for_boot_and_dropped_again(tree):
    host = kernel_tree(tree("alpine")).put({"/etc/init.d/modules": ""})
    bridge = "/proc/sys/net/bridge/bridge-nf-call-iptables"
    host.answers["modprobe"] = lambda argv: host.put({f"/sys/module/{argv[-1]}/refcnt": "", bridge: "0"}) and ""
    sysctls = "vm.max_map_count=262144\r\nnet/ipv4/conf/eth0.100/rp_filter = 0\nnet.bridge.bridge-nf-call-iptables=1"
    variables = {"k3s_kernel_modules": "dm-crypt, ip_vs", "k3s_sysctls": sysctls}

    def apply(**variables):
        steps = planned(host, **variables)[0].steps
        return [kernel.change(**each.call.arguments, machine=host.machine) or each.what for each in steps]

    assert apply(**variables) == ["set kernel modules", "set sysctls"]
    assert host.commands == ["modprobe -- dm_crypt", "modprobe -- br_netfilter", "rc-update add modules boot"]
    assert host.machine.read("/proc/sys/net/ipv4/conf/eth0.100/rp_filter") == "0\n"
    assert host.machine.read(kernel.MODULES_FILE).splitlines()[1:] == ["dm_crypt", "ip_vs", "br_netfilter"]
    assert "\nnet.ipv4.conf.eth0/100.rp_filter = 0\n" in host.machine.read(kernel.SYSCTLS_FILE)
    assert apply(**variables) == []
    host.put({"/proc/sys/vm/max_map_count": "1\n"})
    assert apply(**variables) == ["set sysctls"]
    assert list(undo.steps(host.machine)) == [kernel.MODULES_FILE, kernel.SYSCTLS_FILE]
    assert apply() == ["set kernel modules", "set sysctls"]
    assert undo.steps(host.machine) == {}


def test_what_the_kernel_lacks_is_refused(tree):
    assert "no module zfs" in planned(kernel_tree(tree()), k3s_kernel_modules=["zfs"])[1].problems[0]
    assert "no sysctl vm.nope" in planned(kernel_tree(tree()), k3s_sysctls={"vm.nope": 1})[1].problems[0]


@pytest.mark.parametrize(
    ("name", "release", "lacking", "command"),
    [
        ("ubuntu", "5.15.0-1-raspi", "vxlan", "linux-modules-extra-5.15.0-1-raspi linux-modules-extra-raspi"),
        ("alma10", "6.12.0-55.el10_0.x86_64", "xt_conntrack", "kernel-modules-extra-6.12.0-55.el10_0.x86_64"),
    ],
)
def test_modules_in_a_package_of_their_own_are_installed(tree, name, release, lacking, command):
    host = kernel_tree(tree(name), release, [lacking])
    distribution.install(**planned(host)[0].steps[0].call.arguments, machine=host.machine)
    assert host.commands[-1].endswith(command)
    findings = planned(kernel_tree(tree("arch"), lacking=[lacking]))[1]
    assert f"no module {lacking}" in (findings.problems if lacking == "vxlan" else findings.warnings)[0]


@pytest.mark.parametrize("folder", ["/usr/bin", "/usr/local/nvidia/toolkit"])
def test_the_survey_tells_of_nvidias_runtime_and_of_a_kernel_without_ipv6(tree, folder):
    host = tree("debian")
    assert [distribution.quirks(host.machine)[name] for name in ("nvidia", "no_ipv6")] == [False, True]
    host.put({f"{folder}/nvidia-container-runtime": "", "/proc/sys/net/ipv6/bindv6only": "0"})
    assert [distribution.quirks(host.machine)[name] for name in ("nvidia", "no_ipv6")] == [True, False]


def test_known_quirks_are_warned_of_before_the_join_only(tree):
    host = tree("rocky8").put({"/usr/sbin/iptables": "", "/sys/kernel/security/apparmor/profiles": ""})
    host.put({"/etc/os-release": "ID=rhel\nVERSION_ID=8.3", "/etc/systemd/system/x.wants/nm-cloud-setup.timer": ""})
    host.answers["iptables"] = "iptables v1.8.4 (nf_tables)"
    assert [line.split()[1] for line in planned(host)[1].warnings] == ["iptables", "nm-cloud-setup", "AppArmor"]
    assert planned(host, joined=True)[1].warnings == []


@pytest.mark.parametrize(
    ("name", "file"), [("debian", "/etc/systemd/system/k3s.service.env"), ("alpine", "/etc/rancher/k3s/k3s.env")]
)
def test_the_proxy_is_a_private_block_that_leaves_the_rest_of_the_file(tree, name, file):
    host = tree(name).put({file: "GOGC=50"})
    variables = {"k3s_proxy": "ops:p%40ss$x@proxy.example:3128", "k3s_no_proxy": ".Corp.example"}
    node = host.node("s1", "192.0.2.1", **variables)
    plan = make_plan(node)
    (change,) = node.steps
    assert (change.phase, change.restart, plan.secrets) == ("rollout", True, {"p%40ss$x", "p@ss$x"})
    assert "ss$x" not in repr(change)
    proxy.write(**change.call.arguments, machine=host.machine)
    assert stat.S_IMODE((host.root / file[1:]).stat().st_mode) == 0o600
    assert "\nHTTPS_PROXY='http://ops:p%40ss$x@proxy.example:3128'\n" in host.machine.read(file)
    assert ",.svc,.cluster.local,.corp.example,192.0.2.1'\n" in host.machine.read(file)
    grown = host.node("s1", "192.0.2.1", **variables)
    make_plan(grown, tree().node("a1", "10.1.2.3"))
    assert grown.steps == [], "a new node with a private address restarts nobody"
    proxy.write(**planned(host)[0].steps[0].call.arguments, machine=host.machine)
    assert host.machine.read(file) == "GOGC=50\n"


@pytest.mark.parametrize(
    ("name", "prefix"), [("leap", ""), ("slemicro", "transactional-update --no-selfupdate --continue run ")]
)
def test_suse_gets_the_folder_that_the_policys_script_needs_first(tree, name, prefix):
    host = tree(name).put(ENFORCING)
    arguments = planned(host, k3s_allow_reboot=True)[0].steps[0].call.arguments
    selinux.install(**arguments, machine=host.put(POLICY).machine)
    assert host.commands[0] == f"{prefix}mkdir -p /var/lib/rpm-state"


def test_the_policy_does_not_label_another_data_dir(tree):
    _, findings = planned(tree("rhel9").put(ENFORCING | POLICY), config={"data-dir": "/srv/k3s"})
    assert "semanage fcontext -a -e /var/lib/rancher/k3s /srv/k3s" in findings.warnings[0]


@pytest.mark.parametrize(
    ("rows", "cmdline", "expected"),
    [
        ("cpu 0 1 1\npids 0 1 1", "quiet", ["cpuset", "cpu", "memory", "pids"]),
        ("cpu 0 1 1\nmemory 0 1 0", "quiet", ["cpuset", "cpu"]),
        ("cpu 0 1 1", "cgroup_disable=memory", ["cpuset", "cpu"]),
        ("cpu 0 1 1", "cgroup_disable=memory cgroup_enable=memory", ["cpuset", "cpu", "memory"]),
    ],
)
def test_before_cgroups_are_mounted_a_controller_counts_unless_it_is_off(tmp_path, rows, cmdline, expected):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/cgroups").write_text(f"#subsys_name hierarchy num_cgroups enabled\n{rows}\n")
    (tmp_path / "proc/cmdline").write_text(cmdline)
    assert system.cgroups(str(tmp_path))["controllers"] == expected


@pytest.mark.parametrize(("name", "command"), [("alpine", "apk add"), ("arch", "pacman --sync")])
def test_alpine_and_arch_install_packages(tree, name, command):
    host = tree(name)
    distribution.install(["keepalived"], {}, host.machine)
    assert host.commands[0].startswith(command)


def test_a_read_only_folder_is_refused_only_where_something_must_be_written(tree, monkeypatch):
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_flag=os.ST_RDONLY))
    assert "/usr/local/bin is read-only" in planned(tree())[1].problems[0]
    assert planned(tree(), joined=True)[1].problems == []


@pytest.mark.parametrize(
    ("text", "settled"),
    [
        ("jwt: []\nanonymous:\n  enabled: false\n", True),
        ('{"jwt": [], "anonymous": {"enabled": true}}', True),
        ("jwt: []\n# anonymous: {enabled: false}\n", False),
        (None, False),
    ],
)
def test_the_survey_says_whether_the_authentication_file_settles_anonymous_requests(tree, text, settled):
    host = tree().put({"/etc/auth.yaml": text} if text else {})
    asked = feature.survey_options({}, {"kube-apiserver-arg": ["--authentication-config=/etc/auth.yaml"]})
    assert survey.collect("", asked, host.machine)["settles_anonymous"] is settled


def test_the_survey_finds_a_template_in_containerds_old_schema(tree):
    host = tree()
    assert not survey.collect("/data", {}, host.machine)["containerd_template"]
    host.put({"/data/agent/etc/containerd/config.toml.tmpl": ""})
    assert survey.collect("/data", {}, host.machine)["containerd_template"]

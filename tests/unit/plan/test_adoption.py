"""Clusters that other tools built: read by the node's own code, planned, and moved to our files."""

import os

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts.foreign import ORIGINALS
from ansible_collections.keelson.k3s.plugins.module_utils.node.layout import BINARY, CONFIG, SERVICES
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner.adoption import DERIVED

from tests.unit.plan import layouts
from tests.unit.plan.layouts import K3S_ANSIBLE, TOKEN, UNITS, VIP, install_script, pyratlabs, scripted, tim, unit
from tests.unit.plan.test_founding import DATABASE
from tests.unit.plan.world import refused, rollout_of, steps, waves

LAYOUTS = [install_script, layouts.install_script_on_openrc, layouts.k3s_ansible, pyratlabs, tim]
ONE_ROLL = ["restart s1", "restart s2", "restart s3", "restart a1"]
SERVER_UNIT, AGENT_UNIT = f"{UNITS}/k3s.service", f"{UNITS}/k3s-agent.service"


def settings(world):
    """What each host's next start would run with, less what only serves to join or to keep its name."""
    joining = (*DERIVED, "server")
    found = {node.name: node.on_disk for node in world.nodes()}
    return {
        name: {key: value for key, value in each.items() if key not in joining and (key, value) != ("node-name", name)}
        for name, each in found.items()
    }


def move(world, retire=True):
    """The rollouts as far as the restart, on the hosts' files."""
    plan = world.plan()
    assert plan.findings.problems == []
    for node in (node for node in plan.cluster.nodes if node.foreign):
        tree = world.trees[node.name]
        tree.adopt(node)
        if retire:
            tree.retire()
        tree.survey_into(world[node.name])
    return world


def warnings(world):
    plan = world.plan()
    assert plan.findings.problems == []
    return "\n".join(plan.findings.warnings)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_rolling_restart_and_then_nothing(built_by, layout):
    world = built_by(layout)
    plan = world.plan()
    assert waves(plan) == ONE_ROLL
    assert TOKEN not in str([plan.findings.warnings, [wave.rollouts[0].unit_diff for wave in plan.waves]])
    assert "has its own" not in warnings(world)
    again = world.run().plan()
    assert (waves(again), steps(again), again.findings.warnings) == ([], {}, [])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_setting_is_lost_no_service_doubled_and_no_token_left_readable(built_by, layout):
    world = built_by(layout)
    before = settings(world)
    assert all(before.values())
    assert any(tree.exposing(TOKEN) for tree in world.trees.values())
    assert settings(move(world)) == before
    for name, tree in world.trees.items():
        assert [(each["name"], each["ours"]) for each in world[name]["services"]] == [(SERVICES[tree.role], True)]
        assert tree.exposing(TOKEN) == []
        assert world[name]["sources"]["arguments"] == []


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("retire", [False, True])
def test_an_adoption_killed_before_the_restart_is_finished(built_by, layout, retire):
    world = built_by(layout)
    before = settings(world)
    assert waves(move(world, retire).plan()) == ONE_ROLL
    assert settings(move(world)) == before
    assert waves(world.run().plan()) == []


def test_the_four_sources_are_merged_as_k3s_merges_them(built_by):
    world = built_by(install_script)
    assert settings(world)["s2"] == {
        "cluster-cidr": ["10.50.0.0/16"],
        "disable": ["servicelb", "traefik"],
        "kubelet-arg": ["max-pods=200"],
        "write-kubeconfig-mode": "0640",
    }
    assert "s1, s2, s3: Runs with settings that the inventory lacks, which are kept: cluster-cidr, d" in warnings(world)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (install_script, {"CONTAINERD_LOG_LEVEL": 'a "$b"'}),
        (pyratlabs, {"GOGC": "50"}),
        (tim, {"HTTP_PROXY": "http://proxy.example.org:3128"}),
    ],
)
def test_the_rest_of_the_environment_is_kept(built_by, layout, expected):
    assert move(built_by(layout))["a1"]["sources"]["environment"] == expected


@pytest.mark.parametrize(("layout", "name"), [(pyratlabs, "k3s"), (tim, "k3s-node")])
def test_an_agents_service_of_another_name_is_stopped_and_its_unit_kept(built_by, layout, name):
    tree = move(built_by(layout)).trees["a1"]
    assert tree.commands == [f"disable {name}", f"stop {name}"]
    assert f"{BINARY} agent --server" in tree[f"{ORIGINALS}/etc-systemd-system-{name}.service"].read_text()


def test_k3s_ansibles_own_inventory_accounts_for_every_setting(built_by):
    world = built_by(layouts.k3s_ansible).set(peer=K3S_ANSIBLE)
    assert (waves(world.plan()), warnings(world)) == (ONE_ROLL, "")
    assert waves(world.run().plan()) == []


def test_its_copies_of_the_manifests_give_way_to_ours(built_by, tmp_path):
    manifest, copy = (
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n",
        "/var/lib/rancher/k3s/server/manifests",
    )
    (tmp_path / "shop.yaml").write_text(manifest)
    world = built_by(layouts.k3s_ansible, files={"s1": {f"{copy}/shop.yaml": manifest, f"{copy}/own.yaml": manifest}})
    world.set(peer={**K3S_ANSIBLE, "extra_manifests": [str(tmp_path / "shop.yaml")]})
    assert "wait for k3s to apply the manifests" in steps(world.plan())["s1"]
    assert [path.name for path in move(world).trees["s1"][copy].iterdir()] == ["own.yaml"]


def test_agents_keep_a_virtual_ip_although_a_server_holds_it(built_by):
    assert rollout_of(built_by(tim).plan(), "a1").config["server"] == f"https://{VIP}:6443"


def test_the_inventory_wins_and_says_so(built_by):
    world = built_by(install_script).set(k3s_agent_config={"node-label": ["rack=8"]})
    assert "a1: The inventory changes these running settings: node-label." in warnings(world)
    assert rollout_of(world.plan(), "a1").config["node-label"] == ["rack=8"]


def test_kept_settings_are_dropped_on_request_and_named(built_by):
    world = built_by(pyratlabs).run().set(k3s_keep_adopted="false", k3s_server_config={"disable": ["traefik"]})
    assert warnings(world) == "a1: k3s_keep_adopted is off, so these settings are dropped: node-label."
    assert waves(world.plan()) == ["wait s1, wait s2, wait s3", "restart a1"]
    assert waves(world.run().plan()) == []


def lone(arguments, environment=""):
    return lambda role, first: scripted(role, arguments, environment)


@pytest.mark.parametrize(
    ("arguments", "environment", "files"),
    [
        (["--config", "/opt/k3s.yaml"], "", {}),
        ([], "K3S_CONFIG_FILE=/opt/k3s.yaml", {}),
        ([], "", {"/etc/default/k3s": f"K3S_CONFIG_FILE=/opt/k3s.yaml\nK3S_TOKEN={TOKEN}\n"}),
    ],
)
def test_a_configuration_elsewhere_moves_with_its_drop_ins(built_by, arguments, environment, files):
    files = {**files, "/opt/k3s.yaml": f"token: {TOKEN}\ndebug: true\n", "/opt/k3s.yaml.d/a.yaml": "disable: traefik"}
    world = move(built_by(lone(arguments, environment), 1, 0, {"s1": files}))
    assert settings(world) == {"s1": {"debug": True, "disable": ["traefik"]}}
    assert (waves(world.plan()), world.trees["s1"].exposing(TOKEN)) == (["restart s1"], [])


@pytest.mark.parametrize("data", [DATABASE, {"secrets-encryption": True}, {"agent-token": "agents"}])
def test_what_the_plan_decides_by_may_be_in_a_drop_in(built_by, data):
    text = "".join(f"{key}: {value}\n" for key, value in {**data, "token": TOKEN}.items())
    world = built_by(lone([]), 1, 0, {"s1": {f"{CONFIG}.d/a.yaml": text}}, data)
    assert data.items() <= rollout_of(world.plan(), "s1").config.items()
    assert move(world).trees["s1"].exposing(TOKEN) == []
    assert waves(world.run().plan()) == []


def test_an_agent_token_in_a_file(built_by):
    files = {"s1": {"/etc/agent-token": "for-agents"}}
    world = built_by(lone(["--agent-token-file=/etc/agent-token"]), 1, 0, files, {"agent-token": "for-agents"})
    assert rollout_of(world.add("a1").plan(), "a1").config["token"].endswith("::node:for-agents")
    assert move(world).trees["s1"].exposing("for-agents") == []


def test_a_command_line_in_a_systemd_drop_in(built_by):
    path = f"{SERVER_UNIT}.d/override.conf"
    text = f"[Service]\nExecStart=\nExecStart={BINARY} server \\\n  --debug\nCPUWeight=200\n"
    world = move(built_by(lone(["--disable=traefik"]), 1, 0, {"s1": {path: text}}))
    assert settings(world) == {"s1": {"debug": True}}
    assert world.trees["s1"][path].read_text() == "[Service]\nCPUWeight=200\n"


def test_what_else_the_old_unit_did_is_kept_once_and_shown_only_by_name(built_by):
    extra = "ExecStartPre=/opt/unlock \\\r\n hunter2\nExecStartPre=/opt/mount\nNice=4\n# Nice=5\nKillMode=mixed"
    old = unit(f"{BINARY} server", extra).replace("[Unit]\n", "[Unit]\nRequiresMountsFor=/srv\n")
    world = built_by(lambda role, first: {SERVER_UNIT: old}, 1, 0).set(k3s_service_options={"Nice": 4})
    assert "has its own ExecStartPre, Nice, RequiresMountsFor. The new unit keeps them" in warnings(world)
    assert "hunter2" not in warnings(world)
    kept = move(world).trees["s1"][f"{SERVER_UNIT}.d/00-adopted.conf"]
    assert [" ".join(line.split()) for line in kept.read_text().splitlines()[1:]] == [
        "[Unit]",
        "RequiresMountsFor=/srv",
        "[Service]",
        "ExecStartPre=/opt/unlock hunter2",
        "ExecStartPre=/opt/mount",
    ]
    assert kept.stat().st_mode & 0o777 == 0o600


def test_a_binary_elsewhere_is_copied_but_never_mistaken_for_a_stale_one(built_by):
    world = built_by(lambda role, first: {SERVER_UNIT: unit("/opt/bin/k3s server"), "/opt/bin/k3s": "in use"}, 1, 0)
    assert f"has another k3s at {BINARY}" in refused(world.plan(), "adoption")
    tree = world.trees["s1"]
    tree[BINARY].unlink()
    tree.survey_into(world["s1"])
    assert move(world).trees["s1"][BINARY].read_text() == "in use"


@pytest.mark.parametrize(
    ("files", "check", "words"),
    [
        ({CONFIG: "node-lable: x\n"}, "unread-setting", "Did you mean node-label?"),
        ({CONFIG: "v: loud\n"}, "unread-setting", "with v, which is empty or not valid"),
        ({CONFIG: "a: [b\n"}, "adoption", "cannot be kept"),
        ({f"{UNITS}/k3s-node.service": unit(f"{BINARY} agent")}, "two-services", "k3s-agent and k3s-node"),
        ({SERVER_UNIT: unit(f"{BINARY} server")}, "two-services", f"also has {SERVER_UNIT}, which"),
        ({AGENT_UNIT: unit(f"{BINARY} server")}, "role-change", "set up as a k3s server"),
        ({AGENT_UNIT: unit("/opt/start-k3s.sh")}, "adoption", "does not run k3s directly"),
        ({f"{CONFIG}.d/a.yaml": "node-label: rack=9\n"}, "override", "node-label would be overridden"),
    ],
)
def test_what_cannot_be_adopted_is_refused(built_by, files, check, words):
    assert words in refused(built_by(install_script, files={"a1": files}).plan(), check)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_kubectl_follows_the_binary_and_no_longer_its_version(built_by, link):
    world = built_by(install_script, 1, 0)
    tree = world.trees["s1"]
    versioned = tree[BINARY].rename(tree[f"{BINARY}-v1.31.4+k3s1"])
    for name in ("k3s", "kubectl"):
        link(versioned, versioned.with_name(name))
    versioned.with_name("ctr").write_text("the user's own")
    move(world)
    assert (os.readlink(versioned.with_name("kubectl")), versioned.with_name("ctr").is_symlink()) == ("k3s", False)


def test_the_hosts_can_be_adopted_one_at_a_time(built_by):
    world = built_by(install_script)
    for name in ("a1", "s2", "s3", "s1"):
        assert waves(world.plan([name])) == [f"restart {name}"]
        world.run([name])
    assert waves(world.plan()) == []

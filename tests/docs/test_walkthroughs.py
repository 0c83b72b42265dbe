"""The README, the tutorial and the runbooks show what the collection does."""

import configparser

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory import table
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import FromBackup, Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations import recover
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.selection import Destinations
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.remove_node import plan as remove_node
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import checks as restore
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import plan as restore_plan
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import new_places

from tests.docs.reader import Command, Hosts, blocks, by_planner, by_playbook, commands, shows
from tests.lab.base import CHECKOUT
from tests.unit.plan import test_space
from tests.unit.plan.world import waves

TUTORIAL = "docs/tutorial.md"


@pytest.fixture(autouse=True)
def the_clones_callback(monkeypatch):
    settings = configparser.ConfigParser()
    settings.read(CHECKOUT / "ansible.cfg")
    monkeypatch.setenv("ANSIBLE_STDOUT_CALLBACK", settings["defaults"]["stdout_callback"])


@pytest.fixture(params=["planner", pytest.param("playbooks", marks=pytest.mark.long)])
def output_of(request, tmp_path):
    return by_planner if request.param == "planner" else by_playbook(tmp_path)


def inventory_of(page):
    return yaml.safe_load(blocks(page, "yaml")[0][1])


@pytest.fixture
def cluster():
    return Hosts(inventory_of(TUTORIAL)).run()


def replace_host(world, old, new, address):
    world.servers.remove(old)
    return world.set(new, ansible_host=address).add(new)


def test_the_readme_opens_with_a_run_on_its_own_inventory(tmp_path):
    world = Hosts(inventory_of("README.md"))
    wanted, added = world.variables["k3s_version"], world.agents.pop()
    world.set(k3s_version="v1.35.6+k3s1").run().set(k3s_version=wanted).add(added)
    output = by_playbook(tmp_path)(world, Command("site", []))
    assert shows(output, blocks("README.md", "text")[0][1], whole=True), output


def test_each_command_of_the_tutorial_prints_what_follows_it(output_of):
    world, output, compared = Hosts(inventory_of(TUTORIAL)), None, 0
    for kind, text in blocks(TUTORIAL, "yaml", "sh", "text"):
        if kind == "yaml" and not {"server", "kind"} & {*(edit := yaml.safe_load(text))}:
            world.set(**edit)
        elif kind == "text" and output is not None:
            assert shows(output, text, whole=output_of is not by_planner), output
            compared += 1
        for command in commands(text):
            output = output_of(world, command)
            if command == Command("site", []) and not world.plan().findings.problems:
                world.run()
    assert compared >= 5


def test_a_dead_server_is_replaced_only_in_the_runbooks_order(cluster):
    cluster.switch_off("server-1")
    assert backup.choose_server(cluster.nodes(cluster.servers), cluster.request()).name == "server-2"
    observed, findings = cluster.observe()
    [step], _ = remove_node.removal_steps(observed, ["server-1"], True, findings, Destinations({}))
    assert (findings.problems, step.what) == ([], "remove Node server-1")

    replace_host(cluster, "server-1", "server-4", "192.0.2.14")
    assert "etcd admits no new member" in cluster.plan().findings.problems[0]
    del cluster.registered["server-1"], cluster.members["server-1"]
    assert "join server-4" in waves(cluster.plan())
    assert waves(cluster.run().plan()) == []


@pytest.mark.parametrize("dead", [2, 3], ids=["one is left", "new hosts"])
def test_a_restore_goes_ahead_once_the_dead_servers_have_left_the_inventory(cluster, dead):
    def obstacles():
        findings = Findings()
        restore.check_hosts(cluster.nodes(), cluster.request(operation=Operation.RESTORE), findings)
        return findings.checks

    gone = cluster.servers[:dead]
    cluster.switch_off(*gone)
    assert obstacles() == {"server-silent"}
    for number, name in enumerate(gone, 4):
        replace_host(cluster, name, f"server-{number}", f"192.0.2.1{number}")
    assert obstacles() == set()
    versions = dict.fromkeys(cluster.servers + cluster.agents, cluster.variables["k3s_version"])
    request, saved = cluster.request(operation=Operation.RESTORE), FromBackup("etcd", cluster.fixed, encrypted=False)
    plan = restore_plan.make_plan(cluster.nodes(), request, cluster, saved, "of-the-backup", versions)
    assert [wave.split()[0] for wave in waves(plan)] == ["create", "join", "join", "update", "join"]


def runbook(title):
    """Return the options of each command in a runbook that changes something, by playbook."""
    text = (CHECKOUT / "docs/runbooks.md").read_text().partition(f"## {title}\n")[2].partition("\n## ")[0]
    found = commands("\n".join(line.strip() for line in text.splitlines()))
    changing = (each for each in found if each.playbook != "verify" and "--check" not in each.options)
    return [(each.playbook, dict(word.split("=") for word in each.options if "=" in word)) for each in changing]


def test_the_runbook_replaces_a_broken_server(cluster):
    [(playbook, options)] = runbook("One server is broken")
    old = cluster.members["server-2"]["name"]
    assert (playbook, waves(cluster.stop("server-2").set(**options).plan())) == ("site", ["join server-2"])
    assert cluster.run().members["server-2"]["name"] != old


def test_the_runbook_follows_new_addresses(cluster):
    plain, named = runbook("An address changed")
    assert (plain, waves(cluster.move("agent-1", "192.0.2.99").plan())) == (("site", {}), ["restart agent-1"])
    for number, name in enumerate(cluster.run().servers):
        cluster.move(name, f"192.0.2.{100 + number}")[name]["datastore"] = {
            **dict.fromkeys(["removed", "move_cut_short", "left_in_sqlite", "keys"]),
            "members": list(cluster.members.values()),
            "files": {},
            "sealed": {},
        }
    cluster.stop(*cluster.servers)
    assert f"-e k3s_rejoin={named[1]['k3s_rejoin']}`" in cluster.plan().findings.problems[0]
    assert new_places.choose(cluster.set(**named[1]).nodes()).recovers


def test_the_runbook_recovers_from_the_survivor(cluster):
    [(playbook, options)] = runbook("Quorum is lost")
    assert {*options} <= {*table.read_by(playbook)} and options["k3s_recover_confirm"] == "true"
    members = list(cluster.members.values())
    for number, name in enumerate(["server-1", "server-2"], 4):
        replace_host(cluster.switch_off(name), name, f"server-{number}", f"192.0.2.1{number}")
    assert f"Use keelson.k3s.{playbook}" in " ".join(cluster.plan().findings.problems)
    cluster["server-3"].update(applied=1, datastore={"members": members, "left_in_sqlite": False})
    findings = Findings()
    assert (recover.choose(cluster.nodes(), findings).server.name, findings.problems) == ("server-3", [])


def test_the_runbook_backs_up_and_compacts_a_full_etcd():
    world = test_space.full()
    assert [playbook for playbook, _ in runbook("The datastore is full")] == ["backup", "compact"]
    assert "keelson.k3s.compact" in " ".join(world.plan().findings.problems)
    assert backup.choose_server(world.nodes(), world.request()).name == "s1"
    assert test_space.calls(world).startswith("rewrite s1, rewrite s2, rewrite s3")

"""Changing the token: who does it, to what, and a run that is cut short."""

import itertools
import re
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.settings import Settings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.cluster import Cluster
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.node import Node
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.rotation import checks
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import token_change
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.history import TOKEN_ROTATION
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

from tests.unit.rotation.k3s import TOKEN

FULL = f"K10{'a' * 64}::server:"
NOTE = {"old": TOKEN, "new": "second-password", "changed": False}


def server(name, version="v1.34.3+k3s1", not_ready_reason=None, notes=None, runs=None, datastore="etcd", **settings):
    survey = {
        "backups": {"token": None, "keys": None, **(notes or {})},
        "not_ready_reason": not_ready_reason,
        "binary": {"version": version},
        "identity": {"token": FULL + TOKEN, "agent_password": TOKEN, "datastore": datastore},
        "profile": asdict(Profile("server", name, **{"apiserver": True, **(runs or {})})),
    }
    return Node(name, "server", Settings(**settings), survey)


def token_note(*servers, note=None):
    return checks.token_note(list(servers), servers[0], note)


def test_the_token_is_changed_once_and_the_old_one_is_kept_for_old_snapshots(play):
    play = play(2)
    play.check_mode = True
    assert play.run("token", NOTE) == {"changed": True}
    assert (play.cluster.token, play.note("token")) == (TOKEN, None)
    play.check_mode = False
    play.run("token", NOTE)
    assert [(each.password, each.restarts) for each in play.cluster.servers.values()] == [(NOTE["new"], 1)] * 2
    assert (play.note("token"), play.note("retired")["tokens"]) == (None, [TOKEN])
    assert len(list(play.actor.path.glob("server/keelson-snapshots/before-new-token-*.sqlite"))) == 1


def test_a_run_killed_at_any_point_is_finished_by_the_next(play):
    play, used = play(2), [TOKEN]
    for lasts in itertools.count():
        note = {"old": used[-1], "new": f"password-{lasts}", "changed": False}
        if not play.killed(lasts, "token", note):
            break
        play.run("token", note)
        assert {each.password for each in play.cluster.servers.values()} == {note["new"]}
        assert (play.note("token"), play.note("retired")["tokens"]) == (None, used)
        used.append(note["new"])
    assert lasts == 5


@pytest.mark.parametrize("then", ["runs on", "restarts", "cannot start"])
def test_a_change_whose_answer_was_lost(play, then):
    play = play(1)
    assert play.killed(1, "token", NOTE)
    play.cluster.token = NOTE["new"]
    play.actor.write_passwords(NOTE["new"])
    if then == "restarts":
        play.actor.restart()
    if then == "cannot start":
        play.actor.stop()
    play.run("token")
    assert (play.actor.password, play.note("token")) == (NOTE["new"], None)


def test_a_change_that_did_not_happen_is_not_taken_for_done(play):
    play = play(1)
    play.cluster.script["/v1-k3s/token"] = [(500, "token error ID 12345")]
    with pytest.raises(KeelsonError, match=r"k3s did not change the token \(500: token error ID 12345\)"):
        play.run("token", NOTE)
    play.actor.stop()
    with pytest.raises(KeelsonError, match="TCP: cannot connect"):
        play.run("token")
    assert (play.note("token")["changed"], play.actor.restarts) == (False, 0)
    assert (play.actor.path / "etc/keelson-token.json").stat().st_mode & 0o777 == 0o600


def test_the_note_stays_while_a_server_lacks_the_token(play):
    play = play(2)
    play.failing = ["s2"]
    with pytest.raises(KeelsonError, match="half done, since s2 failed"):
        play.run("token", NOTE)
    assert play.note("token")["changed"]


def test_the_actor_has_an_apiserver_and_a_node_or_else_the_note():
    servers = [server("a", runs={"apiserver": False}), server("b", runs={"kubelet": False}), server("d"), server("c")]
    assert checks.actor(servers, "keys") == (servers[3], None)
    begun = server("e", not_ready_reason="k3s to start", notes={"token": NOTE})
    assert checks.actor([*servers, begun], "token") == (begun, NOTE)


@pytest.mark.parametrize(
    ("servers", "words"),
    [
        ([], "has no server"),
        ([server("a"), Node("b", "server", unreachable="No route")], "b gave no survey. No route"),
        ([server("a"), Node("b", "server", None, server("b").survey)], "Add b to --limit"),
        ([server("a"), server("b", not_ready_reason="etcd")], "b waits for etcd"),
        ([server("a", notes={"token": {"unreadable": "It is damaged."}})], "a: It is damaged."),
        ([server("a", runs={"apiserver": False})], "No server runs an apiserver"),
    ],
)
def test_what_forbids_any_rotation(servers, words):
    with pytest.raises(KeelsonError, match=words):
        checks.actor(servers, "token")


def test_which_token_is_to_come():
    assert token_note(server("a", token=TOKEN), server("b", token=FULL + TOKEN)) is None
    assert token_note(server("a", token=f"{FULL}second-password\n"), server("b")) == NOTE
    assert token_note(server("a"), note=NOTE) == token_note(server("a", token=NOTE["new"]), note=NOTE) == NOTE
    made = {token_note(server("a"))["new"] for _ in range(2)}
    assert [bool(re.fullmatch("[0-9a-f]{64}", each)) for each in made] == [True, True]


@pytest.mark.parametrize(
    ("servers", "note", "words"),
    [
        ([server("a", token="hunter2"), server("b", token="hunter3")], None, "differs between the servers"),
        ([server("a", token="hunter2")], NOTE, "another token than k3s_token is half done"),
        ([server("a"), server("b", config={"token-file": "/t"})], None, "b has token-file set"),
        ([server("a"), server("b", "v1.27.6+k3s1")], None, "b runs v1.27.6[+]k3s1, which cannot change its token"),
        ([server("a", token="K10hunter2")], None, "a full or a bootstrap token"),
        ([server("a", token="hunter.0123456789abcdef")], None, "a full or a bootstrap token"),
    ],
)
def test_what_forbids_a_new_token(servers, note, words):
    with pytest.raises(KeelsonError, match=words) as error:
        token_note(*servers, note=note)
    assert "hunter" not in str(error.value)


def test_the_releases_that_can_change_their_token():
    without = ["1.21.3", "1.24.17", "1.25.14", "1.26.9", "1.27.6", "1.28.2"]
    able = ["1.25.15", "1.26.10", "1.27.7", "1.28.3", "1.29.0", "1.36.0"]
    assert [each for each in without + able if TOKEN_ROTATION.within(Version.parse(each))] == able


def test_a_rotation_brings_in_no_other_change():
    rollouts = {"a": ("restart", ["token"]), "b": ("restart", ["token", "tls-san"]), "c": ("join", [])}
    wave = SimpleNamespace(rollouts=[SimpleNamespace(host=k, change=v[0], reasons=v[1]) for k, v in rollouts.items()])
    cluster = Cluster([], [], [], 3, 3)
    assert checks.other_work(SimpleNamespace(waves=[wave], cluster=cluster), "token")[0].startswith(
        "b, c: Differs from the inventory"
    )
    assert checks.other_work(SimpleNamespace(waves=[], cluster=cluster), "token") == []


def test_the_rotations_own_plan_has_the_new_token_and_etcd_servers_first():
    first, second = server("a", datastore=None), server("b", notes={"token": NOTE})
    first.identity["agent_password"] = "of the agents alone"
    cluster = Cluster([first, second], [], [], 2, 2, [first, second])
    token_change.apply(cluster, token_change.under_way(cluster), Findings())
    assert (cluster.token.spell("server"), cluster.selected) == (FULL + NOTE["new"], [second, first])
    assert [cluster.agent_password(each) for each in (first, second)] == ["of the agents alone", NOTE["new"]]

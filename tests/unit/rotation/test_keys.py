"""Changing the key that encrypts Secrets, while Secrets are being written."""

import itertools

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError

STAGES = ["prepare", "rotate", "reencrypt_active"]
STATUS, CONFIG = "/v1-k3s/encrypt/status", "/v1-k3s/encrypt/config"


def assert_only_key(play, key):
    assert [(each.keys, each.loaded) for each in play.cluster.servers.values()] == [([key], [key])] * len(
        play.cluster.servers
    )
    assert set(play.cluster.secrets.values()) == {key}
    assert play.note("keys") is None


def snapshots(play):
    return list((play.actor.path / "server/keelson-snapshots").glob("before-new-keys-*.sqlite"))


@pytest.mark.parametrize(
    ("count", "options"),
    [(1, {}), (3, {}), (3, {"reloads": True}), (3, {"by_leader": True}), (3, {"user": "node"})],
    ids=str,
)
def test_every_server_can_read_every_secret_throughout(play, count, options):
    play = play(count, **options)
    assert play.run() == {"done": True, "active_key": "key-1"}
    assert_only_key(play, "key-1")
    assert (play.cluster.stages, len(snapshots(play))) == (STAGES, 1)
    assert {server.restarts for server in play.cluster.servers.values()} == {3}
    assert play.run() == {"done": True, "active_key": "key-2"}
    assert_only_key(play, "key-2")


def test_a_run_killed_at_any_point_is_finished_by_the_next(play):
    play = play(2, by_leader=True)
    for lasts in itertools.count():
        if not play.killed(lasts):
            break
        assert play.run()["done"]
        assert_only_key(play, f"key-{lasts + 1}")
        play.cluster.secrets = {"old": f"key-{lasts + 1}"}
    assert lasts > 30
    assert play.cluster.stages == STAGES * (lasts + 1)


@pytest.mark.parametrize("count", [1, 3])
def test_secretbox_has_one_stage_whose_risk_with_several_servers_is_said(play, count, monkeypatch):
    warnings = []
    monkeypatch.setattr("ansible.utils.display.Display.warning", lambda _, words: warnings.append(words))
    play = play(count, provider="secretbox", reloads=True)
    play.busy = count == 1
    for key in ("key-1", "key-2"):
        assert play.run() == {"done": True, "active_key": key}
        assert_only_key(play, key)
    assert play.cluster.stages == ["rotate_keys"] * 2
    assert ["another server" in words for words in warnings] == ([] if count == 1 else [True, True])


def test_check_mode_changes_nothing(play):
    play = play(2)
    play.check_mode = True
    assert play.run() == {"changed": True}
    assert (play.cluster.stages, snapshots(play), play.note("keys")) == ([], [], None)


def test_a_rotation_begun_by_hand_is_carried_on_only_if_the_servers_agree(play):
    alone, pair = play(1), play(2)
    for each in (alone, pair):
        each.actor.advance("prepare")
        each.actor.restart()
    assert alone.run()["done"]
    assert alone.cluster.stages == STAGES
    with pytest.raises(KeelsonError, match=r"The servers disagree about the keys \(hash does not match"):
        pair.run()
    assert pair.note("keys") is None


def test_a_version_without_the_feature_is_named(play):
    play = play(1, user=None)
    with pytest.raises(KeelsonError, match=r"k3s v1\.21\.3\+k3s1 cannot rotate its encryption keys"):
        play.run()
    assert (play.actor.keys, play.actor.restarts, play.actor.owed) == (["key-0"], 0, False)


@pytest.mark.parametrize(
    ("path", "reply", "words"),
    [
        (STATUS, (200, {"stage": "", "activekey": ""}), "Secrets are not encrypted in this cluster"),
        (STATUS, (200, {"stage": "start", "enable": False}), "Secrets are not encrypted in this cluster"),
        (STATUS, (500, "secret-encrypt error ID 12345"), r"would not give the state .*\(500: secret-encrypt error ID"),
        (STATUS, (200, "<html>"), "would not give the state"),
        (CONFIG, (400, "secret-encrypt error ID 54321"), r"k3s refused the stage prepare \(400: secret-encrypt error"),
        (CONFIG, (200, ""), "no server has its keys yet"),
    ],
)
def test_a_refusal_is_said_and_restarts_nothing(play, path, reply, words):
    play = play(1)
    play.cluster.script[path] = [reply]
    with pytest.raises(KeelsonError, match=words):
        play.run()
    assert (play.actor.keys, play.actor.restarts, play.actor.owed) == (["key-0"], 0, False)


def test_a_secret_that_cannot_be_written_again_keeps_the_old_key(play):
    play = play(2)
    path = "/api/v1/namespaces/default/secrets/old"
    play.cluster.script[path] = [(400, {"message": "a webhook quotes hunter2"})]
    with pytest.raises(KeelsonError, match=r"Secret default/old could not be written again \(status 400\)") as error:
        play.run()
    assert "hunter2" not in str(error.value)
    assert play.actor.keys == ["key-1", "key-0"]
    play.cluster.script[path] = [(409, {"message": "just written by another"})]
    assert play.run()["done"]
    assert_only_key(play, "key-1")


def test_a_pass_that_k3s_gave_up_names_the_way_out(play):
    play = play(2)
    play.cluster.pass_fails = True
    for _ in range(2):
        with pytest.raises(KeelsonError, match=r"anew \(it is at reencrypt_active\).*restart k3s on s1"):
            play.run()
    assert play.cluster.stages == STAGES
    play.cluster.pass_fails = False
    play.actor.restart()
    assert play.run()["done"]
    assert_only_key(play, "key-1")


def test_a_server_that_failed_to_restart_holds_the_next_stage_back(play):
    play = play(3)
    play.failing = ["s2"]
    with pytest.raises(KeelsonError, match="half done, since s2 failed"):
        play.run()
    assert play.cluster.stages == ["prepare"]
    play.failing = []
    assert play.run()["done"]
    assert_only_key(play, "key-1")


def test_keys_of_an_earlier_stage_are_never_spread(play):
    """As on a server whose disk was put back from an image in between."""
    play = play(2)
    behind = play.cluster.servers["s2"]
    old = {path: path.read_text() for path in behind.cred.glob("encryption-*")}
    play.cluster.script["/api/v1/namespaces/default/secrets/old"] = [(400, {})]
    with pytest.raises(KeelsonError):
        play.run()
    for path, text in old.items():
        path.write_text(text)
    assert play.run()["done"]
    assert_only_key(play, "key-1")


def test_two_sets_of_new_keys_stop_everything(play):
    play = play(2)
    play.cluster.script[CONFIG] = [(503, "not ready")]
    with pytest.raises(KeelsonError):
        play.run()
    for name, server in play.cluster.servers.items():
        (server.cred / "encryption-state.json").write_text(f"prepare-{name}")
    with pytest.raises(KeelsonError, match="s1, s2 have different new keys"):
        play.run()
    assert not any(server.owed or server.restarts for server in play.cluster.servers.values())


def test_spread_files_are_private_and_no_newer_than_their_source(play):
    """k3s refuses to start on a file that is newer than the datastore's and differs."""
    play = play(2)
    play.run()
    for name in ("encryption-config.json", "encryption-state.json"):
        source, copy = (server.cred.joinpath(name).stat() for server in play.cluster.servers.values())
        assert (copy.st_mode & 0o777, copy.st_mtime) == (0o600, pytest.approx(source.st_mtime, abs=0.001))


def test_a_secret_that_a_secretbox_rotation_left_unreadable_fails_the_run(play):
    play = play(3, provider="secretbox", reloads=True)
    play.busy = False
    lost = {"message": 'unable to transform key "/registry/secrets/shop/db"'}
    play.cluster.script["/api/v1/secrets?limit=500"] = [(500, lost)]
    with pytest.raises(KeelsonError, match=r"not every Secret can be read.*shop/db"):
        play.run()
    assert play.note("keys") is None

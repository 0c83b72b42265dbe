"""What a server leaves on its disk, and never brings into its datastore."""

import pytest

from tests.contract.harness import DATA

pytestmark = [pytest.mark.lab, pytest.mark.long]

HOSTS = ["server-1"]
PLAIN = {"token": "contract"}
KEYS = "server/cred/encryption-config.json"


def test_a_move_to_etcd_is_not_made_once_there_is_an_etcd(nodes):
    [server] = nodes
    server.start("server", PLAIN).started()
    server.start("server", {**PLAIN, "cluster-init": True}).started()
    assert "Migrating content from sqlite" in server.log()
    server.stop()
    server.run(f"mv {DATA}/server/db/state.db.migrated {DATA}/server/db/state.db")
    server.start("server", server.config).started()
    assert "Migrating content from sqlite" not in server.log()
    assert server.exists("server/db/state.db")


def test_a_key_that_came_later_is_not_saved_with_the_other_shared_files(nodes):
    [server] = nodes
    server.start("server", {**server.config, "secrets-encryption": True}).started()
    keys, shared = server.read(KEYS), server.read("server/cred/ipsec.psk")
    server.stop()
    server.run(f"rm {DATA}/server/cred/encryption-* {DATA}/server/cred/ipsec.psk")
    server.start("server", server.config).says("Running kube-apiserver")
    assert server.read("server/cred/ipsec.psk") == shared
    assert server.read(KEYS) != keys

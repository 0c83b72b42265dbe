"""The token and the encryption keys change under three servers and an agent. No write may be lost."""

import base64
import json

import pytest

from tests.left_out import left_out
from tests.scenarios.driver import CONFIG, Site, changes, flat
from tests.scenarios.test_defaults import agents_token
from tests.scenarios.witness import restart, witnessed

pytestmark = pytest.mark.long
SERVERS, DATA = ["server-1", "server-2", "server-3"], "/var/lib/rancher/k3s/server"
NEW_TOKEN = "the-new-token-hunter2"


@pytest.fixture(scope="module")
def site(module_lab_up):
    made = Site(module_lab_up(*SERVERS, "agent-1"), SERVERS, ["agent-1"])
    made.run()
    made.kubectl("create", "secret", "generic", "mine", "--from-literal=text=kept")
    return made


def keys(site, server):
    config = json.loads(site.lab.hosts[server].run(f"cat {DATA}/cred/encryption-config.json").stdout)
    return [
        key["secret"]
        for each in config["resources"][0]["providers"]
        for key in each.get("aescbc", {"keys": []})["keys"]
    ]


def assert_whole(site):
    for server in SERVERS:
        assert base64.b64decode(site.get("secrets", server=server)["mine"]["data"]["text"]) == b"kept"
    site.assert_all_ready()
    site.assert_settled()


def test_the_token_is_rotated_where_the_release_can(site, release):
    playbook = "playbooks/rotate_token.yml"
    if release.is_before("v1.25.15"):
        output = site.run(playbook=playbook, fails=True, k3s_token=NEW_TOKEN)
        assert "cannot change its token" in flat(output)
        assert changes(output) == {}
        left_out("k3s cannot change its token")
    site.variables["k3s_token"] = NEW_TOKEN
    old = agents_token(site)
    with witnessed(site):
        output = site.run("-vvv", "--diff", playbook=playbook)
    new = agents_token(site)
    assert [secret for secret in (NEW_TOKEN, old, new) if secret in output] == []
    assert new != NEW_TOKEN and (new != old or release.is_before("v1.32.3"))
    for name in SERVERS:
        config = site.lab.hosts[name].run(f"cat {CONFIG}").stdout
        assert NEW_TOKEN in config and new in config
    restart(site, "server-1")
    assert changes(site.run(playbook=playbook)) == {}
    assert_whole(site)


def test_the_keys_are_rotated_where_the_release_can(site, release):
    playbook = "playbooks/rotate_encryption_keys.yml"
    # A build from between two releases has the earlier one's number.
    if release.is_before("v1.22.5") and "secrets-encrypt" not in site.lab.hosts["server-1"].run("k3s --help").stdout:
        assert "cannot rotate its encryption keys" in flat(site.run(playbook=playbook, fails=True))
        left_out("k3s cannot rotate its encryption keys")
    [old] = keys(site, "server-1")
    with witnessed(site):
        output = site.run("-vvv", "--diff", playbook=playbook)
    [new] = {key for server in SERVERS for key in keys(site, server)}
    assert new != old
    assert [key for key in (old, new) if key in output] == []
    assert_whole(site)

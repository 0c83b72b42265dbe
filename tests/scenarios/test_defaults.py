"""No default leaks a secret, and a run that cannot do what it is told fails. The tests share a cluster, in order."""

import base64

import pytest
import yaml

from tests.lab import pods
from tests.scenarios.driver import CONFIG, Site, changes, flat, variables_of, warnings
from tests.scenarios.test_backup import BACKUP, SERVER, restore, token, written
from tests.scenarios.witness import restart

pytestmark = pytest.mark.long
SERVERS, AGENT = ["server-1", "server-2", "server-3"], "agent-1"
TEXT = "for-nobody-to-read"


@pytest.fixture(scope="module")
def site(module_lab_up, release):
    # Only with etcd does k3s hand out its keys to a server that joins.
    lab, variables, config = module_lab_up(*SERVERS, AGENT), {}, {"cluster-init": True}
    if not release.is_standin:  # there, a packaged pod that cannot run is warned of
        if reason := pods.unavailable():
            pytest.skip(reason)
        for name in ("server-1", AGENT):
            pods.prepare(lab.hosts[name])
        variables, config["disable"] = variables_of(pods.runnable(release)), pods.lacking(release)
    return Site(lab, SERVERS[:1], [AGENT], {**variables, "k3s_server_config": config})


def agents_token(site):
    return yaml.safe_load(site.lab.hosts[AGENT].run(f"cat {CONFIG}").stdout)["token"].rpartition(":")[2]


def ask_for_the_keys(site, user, password):
    """Return the status with which the server answers the request of a server that joins."""
    address, basic = site.lab.hosts["server-1"].address, base64.b64encode(f"{user}:{password}".encode()).decode()
    script = f"""
import http.client, ssl
server = http.client.HTTPSConnection("{address}", 6443, context=ssl._create_unverified_context())
server.request("GET", "/v1-k3s/server-bootstrap", headers={{"Authorization": "Basic {basic}"}})
print(server.getresponse().status)
"""
    return int(site.lab.hosts[AGENT].run("python3 -", True, script).stdout)


def holding(site, name, text, folders):
    """Return the files of that host which hold the text."""
    return site.lab.hosts[name].run(f"grep -rlsaF -f - {folders}", False, text).stdout.split()


def assert_encrypted(site, name):
    assert holding(site, name, f"mine-{TEXT}", f"{SERVER}/db") != []
    assert holding(site, name, "k8s:enc:aescbc:", f"{SERVER}/db") != []
    assert holding(site, name, f"{TEXT}-value", f"{SERVER}/db") == []


def write_secret(site):
    site.kubectl("create", "secret", "generic", f"mine-{TEXT}", f"--from-literal=text={TEXT}-value")


def test_an_install_and_its_second_run_warn_of_nothing(site, release):
    # An old release gets no agent token unasked. It is named in this one run, and all later ones must find it.
    named = {"k3s_host_config": {"agent-token": "of-the-agents-alone"}} if release.is_before("v1.23.2") else {}
    assert warnings(Site(site.lab, site.servers, site.agents, site.variables, {"server-1": named}).run()) == []
    output = site.run()
    assert (warnings(output), changes(output)) == ([], {})


def test_a_secret_is_not_in_the_clear_in_the_datastore(site):
    write_secret(site)
    assert_encrypted(site, "server-1")


def test_the_agents_token_does_not_fetch_the_clusters_keys(site):
    assert ask_for_the_keys(site, "server", token(site)) == 200
    assert {ask_for_the_keys(site, user, agents_token(site)) for user in ("server", "node")} <= {401, 403}


def test_the_servers_token_is_nowhere_on_the_agent(site):
    folders = "/etc /home /root /tmp /var/tmp /var/lib/rancher /var/log"
    assert holding(site, AGENT, token(site), folders) == []
    assert CONFIG in holding(site, AGENT, agents_token(site), folders)


@pytest.mark.parametrize(
    ("variables", "words"),
    [({}, "k3s_backup_unencrypted"), ({"k3s_backup_passphrase": "{{ vault_passphrase }}"}, "vault_passphrase")],
)
def test_no_backup_leaves_without_its_passphrase(site, variables, words):
    assert words in flat(site.run(playbook=BACKUP, fails=True, k3s_backup_to=f"{AGENT}:/srv/backups", **variables))
    site.lab.hosts[AGENT].run("test ! -e /srv/backups")


def test_a_host_whose_variables_do_not_evaluate_stops_the_plan(site):
    before = site.pids()
    broken = {AGENT: {"k3s_host_config": {"node-label": ["rack={{ rack }}"]}}}
    output = Site(site.lab, site.servers, site.agents, site.variables, broken).run(
        fails=True, k3s_config={"debug": True}
    )
    assert f"{AGENT}: Failed before its survey" in flat(output)
    assert (changes(output), site.pids()) == ({}, before)


def test_a_backup_restores_onto_wiped_hosts(site):
    folder, before = str(site.lab.folder / "backups"), agents_token(site)
    site.run(playbook=BACKUP, k3s_backup_to=folder)
    for name in ("server-1", AGENT):
        site.lab.hosts[name].wipe()
    restore(site, folder)
    assert (written(site), agents_token(site)) == ([f"{TEXT}-value"], before)
    site.assert_all_ready()
    restart(site, "server-1")


def test_three_servers_are_founded_and_each_starts_again(site):
    for name in ("server-1", AGENT):
        site.lab.hosts[name].wipe()
    site.servers = SERVERS
    site.run()
    write_secret(site)
    for name in SERVERS:
        restart(site, name)
        assert "data" in site.get("secrets", server=name)[f"mine-{TEXT}"]
        assert_encrypted(site, name)
    site.assert_all_ready()
    site.assert_settled()

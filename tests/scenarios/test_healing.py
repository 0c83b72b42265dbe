"""A new address, name or role, a damaged member and a lost quorum are healed, with every write and every row."""

import contextlib
import itertools
import re

import pytest

from tests.lab import LabError, database, pods
from tests.lab.base import wait_for
from tests.lab.lab import Lab
from tests.scenarios.driver import Site, changes, flat, variables_of
from tests.scenarios.faults import EVERYTHING, run_killed
from tests.scenarios.test_backup import BACKUP, write, written
from tests.scenarios.witness import assert_rows_kept, restart

pytestmark = [pytest.mark.lab, pytest.mark.long]
RECOVER, STATUS, VERIFY = (f"playbooks/{name}.yml" for name in ("recover", "status", "verify"))
SERVER = "/var/lib/rancher/k3s/server"
# Of addresses that no host has.
NUMBERS = itertools.count(201)


@contextlib.contextmanager
def cluster(release, servers, agents, holder, **config):
    """Yield a cluster with a database on the host `holder`."""
    if reason := pods.unavailable():
        pytest.skip(reason)
    runnable, disabled = pods.runnable(release), [name for name in pods.WITHOUT_IMAGES if name != "local-storage"]
    with Lab.up(servers + agents) as lab:
        for host in lab.hosts.values():
            pods.prepare(host)
        variables = {**variables_of(runnable), "k3s_server_config": {"disable": disabled, **config}}
        site = Site(lab, servers, agents, variables)
        site.run()
        site.db, site.names = database.Database(lab, holder), []
        site.db.deploy()
        yield site


@contextlib.contextmanager
def healed(site):
    """Write before the fault. After the cure, the cluster serves with all of it, and the next run has nothing to do."""
    site.names.append(f"before-{len(site.names)}")
    write(site, site.names[-1])
    assert site.db.append()
    yield
    site.run(playbook=VERIFY)
    assert written(site) == sorted(site.names)
    assert_rows_kept(site.db)
    site.assert_settled()
    for host in site.lab.hosts.values():
        host.run("test ! -e /etc/rancher/k3s/keelson-rejoin.json")


def move(site, *names, reboot=False):
    hosts = [site.lab.hosts[name] for name in names]
    for host in hosts * reboot:
        host.stop()
    for host in hosts:
        host.move_to(next(NUMBERS))
    boot(hosts * reboot)


def boot(hosts):
    """A host whose k3s cannot start never ends its boot."""
    for host in hosts:
        host.power_on()
    assert wait_for(
        lambda: all(host.running and not host.run("systemctl is-active ssh", check=False).returncode for host in hosts),
        60,
    )


def run(site, playbook="site.yml", **options):
    """Run the playbook; with KEELSON_FAULTS=all, killed after each of its changes."""
    kills = set()
    while EVERYTHING and run_killed(
        site.lab, playbook, site.inventory(**options), at=1, marks="changed: .*", spent=kills
    ):
        assert len(kills) < 40
    return "" if EVERYTHING else site.run(playbook=playbook, **options)


def advised(site):
    """Return the hosts that the refusal of a plain run says to name in k3s_rejoin."""
    output = site.run(fails=True)
    assert changes(output) == {}
    return re.search(r"-e k3s_rejoin=([\w,-]+)", flat(output))[1]


def members(site):
    listed = re.search(r"^etcd members: (.*)", site.run(playbook=STATUS, k3s_status_fail_on="unready"), re.M)[1]
    return dict(re.findall(r"(\w+)-\w{8} \((.*?)\)", listed))


def addresses(site):
    return {name: site.lab.hosts[name].address for name in site.servers}


class TestSqlite:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, release):
        with cluster(release, ["s1"], ["a1"], "a1") as site:
            yield site

    @pytest.mark.parametrize("name", ["a1", "s1"])
    def test_a_new_address_is_drift_that_site_mends(self, site, name):
        with healed(site):
            old = site.lab.hosts[name].address
            move(site, name)
            assert f"it has the address {old}" in flat(
                site.run(playbook=STATUS, k3s_status_fail_on="drift", fails=True)
            )
            run(site)

    def test_hosts_that_swapped_addresses_are_told_apart(self, site):
        with healed(site):
            server, agent = site.lab.hosts.values()
            before = {host.name: host.address for host in (server, agent)}
            for host in (server, agent):
                host.stop()
            for host, other in ((server, "a1"), (agent, "s1")):
                host.move_to(int(before[other].rpartition(".")[2]))
            boot([server, agent])
            site.host_vars = {name: {"ansible_host": address} for name, address in before.items()}
            assert "s1: Leads to the machine that was set up as a1" in flat(site.run(fails=True, k3s_rejoin="s1,a1"))
            site.host_vars = {}
            site.run()

    def test_a_new_hostname_changes_nothing(self, site):
        with healed(site):
            site.lab.hosts["a1"].run("echo shop > /etc/hostname && hostname shop && systemctl restart k3s-agent")
            assert changes(site.run()) == {}
        assert sorted(site.get("nodes")) == ["a1", "s1"]

    def test_a_renamed_node_keeps_its_volume(self, site):
        with healed(site):
            site.host_vars = {"a1": {"k3s_host_config": {"node-name": "till"}}}
            run(site, k3s_rejoin=advised(site))
        assert sorted(site.get("nodes")) == ["s1", "till"]

    def test_the_only_server_is_renamed(self, site):
        with healed(site):
            site.host_vars["s1"] = {"k3s_host_config": {"node-name": "main"}}
            run(site, k3s_rejoin="s1")
        assert sorted(site.get("nodes")) == ["main", "till"]


def test_the_only_etcd_member_follows_a_new_address(release):
    with cluster(release, ["s1"], [], "s1", **{"cluster-init": True}) as site:
        for reboot in (False, True):
            with healed(site):
                move(site, "s1", reboot=reboot)
                run(site, k3s_rejoin=advised(site))
            assert members(site) == addresses(site)
        site.lab.hosts["s1"].run(f"ls {SERVER}/before-rejoin-*/db/etcd/member/snap/db")
        restart(site, "s1")


class TestThreeServers:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, release):
        with cluster(release, ["s1", "s2", "s3"], [], "s3") as site:
            site.kubectl("label", "node", "s3", "by=hand")
            yield site

    def test_one_member_follows_a_new_address(self, site):
        with healed(site):
            move(site, "s3")
            run(site, k3s_rejoin=advised(site))
        assert members(site) == addresses(site)
        assert site.get("nodes")["s3"]["metadata"]["labels"]["by"] == "hand"

    def test_a_damaged_member_gets_its_data_from_the_others(self, site):
        host = site.lab.hosts["s3"]
        with healed(site):
            host.run(f"systemctl stop k3s && head -c 64K /dev/urandom 1<> {SERVER}/db/etcd/member/snap/db")
            assert "nothing to recover" in flat(site.run(playbook=RECOVER, fails=True, k3s_recover_confirm=True))
            run(site, k3s_rejoin="s3")
        assert members(site) == addresses(site)

    def test_a_server_becomes_an_agent_and_a_server_again(self, site):
        for servers, agents in ((["s1", "s2"], ["s3"]), (["s1", "s2", "s3"], [])):
            with healed(site):
                site.servers, site.agents = servers, agents
                run(site, k3s_rejoin=advised(site))
            assert members(site) == addresses(site)
            assert ("node-role.kubernetes.io/etcd" in site.get("nodes")["s3"]["metadata"]["labels"]) == (not agents)

    def test_a_site_that_is_shipped_to_another_network(self, site):
        with healed(site):
            move(site, *site.servers, reboot=True)
            assert advised(site) == "s1,s2,s3"
            assert changes(site.run("--check", k3s_rejoin="s1,s2,s3"))
            site.run(k3s_rejoin="s1,s2,s3")
        assert members(site) == addresses(site)

    def test_a_majority_that_could_be_started_is_not_recovered(self, site):
        with healed(site):
            for name in site.servers:
                site.lab.hosts[name].run("systemctl stop k3s")
            assert "Run site.yml, which" in flat(site.run(playbook=RECOVER, fails=True, k3s_recover_confirm=True))
            site.run()

    def test_one_survivor_gives_three_servers_with_all_that_it_had(self, site):
        def survivor_has_all():
            with contextlib.suppress(LabError):
                return site.names[-1] in site.kubectl("get", "secrets", server="s3")

        folder = site.claim("s1", "shop/files")
        site.lab.hosts["s1"].put(f"{folder}/rows", "of a lost server")
        site.variables["k3s_backup_to"] = site.lab.folder / "backups"
        site.run(playbook=BACKUP)
        with healed(site):
            assert wait_for(survivor_has_all, 20)
            for name in ("s1", "s2"):
                site.lab.hosts[name].wipe()
                pods.prepare(site.lab.hosts[name])
            assert "Use keelson.k3s.recover" in flat(site.run(fails=True))
            assert "has s3's own data, as of 20" in flat(site.run(playbook=BACKUP, k3s_backup_volumes=False))
            asked = site.run(playbook=RECOVER, fails=True)
            assert "What only s1, s2 had from after that is lost" in flat(asked) and changes(asked) == {}
            inventory = site.inventory(k3s_recover_confirm=True)
            assert run_killed(site.lab, RECOVER, inventory, at=1, marks=r"TASK \[.*Put the backup in its place")
            assert "Run keelson.k3s.recover again" in flat(site.run(fails=True))
            site.run(playbook=RECOVER, k3s_recover_confirm=True)
        assert members(site) == addresses(site)
        assert site.lab.hosts["s1"].run(f"cat {folder}/rows").stdout == "of a lost server"

"""Seeded random sequences of operations and faults on a small cluster, with the witness after each step.

KEELSON_LAB_SEQUENCES and KEELSON_LAB_STEPS set how many are drawn, and KEELSON_LAB_SEED the first seed.
"""

import contextlib
import copy
import os
import random
import re
import time

import pytest

from tests.lab import LabError
from tests.lab.base import wait_for
from tests.scenarios.driver import Site, changes, flat, older_release, variables_of
from tests.scenarios.faults import run_killed
from tests.scenarios.test_backup import BACKUP, RESTORE, restore, write, written
from tests.scenarios.test_volumes import DATA, DISK, REMOVE, SHOP, boot_without_the_disk, claim, with_provisioner
from tests.scenarios.witness import nothing_lost, restart

FIRST = int(os.environ.get("KEELSON_LAB_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("KEELSON_LAB_SEQUENCES", "1")))
STEPS = int(os.environ.get("KEELSON_LAB_STEPS", "4"))
SERVERS, AGENT = ["server-1", "server-2", "server-3"], "agent-1"
# Values that k3s can run with. The planner's test draws from every key.
SETTINGS = {
    "agent-token": ["one", "two"],
    "secrets-encryption": [True, False],
    "cluster-init": [True],
    "tls-san": [["one.test"], ["two.test"]],
    "kubelet-arg": [["max-pods=101"], ["max-pods=102"]],
    "cluster-domain": ["other.test"],
}
KILL_POINTS = r"changed: .*|\S+: waiting for "


class Sequence:
    """One cluster, and the Secrets and volumes that it must hold."""

    def __init__(self, lab, release, seed):
        self.chance, self.release, self.names = random.Random(seed), release, []
        can_upgrade = release.is_standin or os.environ.get("K3S_OLDER_RELEASE")
        first = older_release() if can_upgrade and self.chance.random() < 0.5 else release
        servers = SERVERS[: self.chance.choice([1, 1, 3])]
        self.base, self.rows, self.given_up = with_provisioner(lab, release), [], []
        variables = {**variables_of(first), "k3s_server_config": self.base}
        self.site = Site(lab, servers, [], {**variables, "k3s_manifests": [{"name": "shop", "content": [SHOP]}]})
        self.folder = str(lab.folder / "backups")
        print(f"SEQUENCE {seed}: {len(servers)} on {first.version}")
        self.site.run()
        self.claim()
        self.back_up()

    def step(self):
        site = self.site
        self.names.append(f"step-{len(self.names)}-{self.chance.randrange(10**6)}")
        write(site, self.names[-1])
        moves = [self.change, self.change, self.change, self.add, self.rotate, self.back_up, self.restore]
        moves += [self.claim, self.forget_variables, self.unmount, self.move, self.compact]
        moves += [self.remove] if site.agents or len(site.servers) > 1 else []
        moves += [self.wipe, self.cut_off, self.damage, self.lose_the_quorum] if len(site.servers) == 3 else []
        moves += [self.upgrade] if site.variables["k3s_version"] != self.release.version else []
        move = self.chance.choice(moves)
        print(f"STEP {move.__name__}: {site.servers + site.agents}, {site.variables['k3s_server_config']}")
        move()
        self.witness()

    def witness(self):
        site = self.site
        # A restore may bring back the Node of a host that has left.
        assert wait_for(lambda: all(map(self._is_ready, site.servers + site.agents)), 90, pause=2)
        for name in site.servers:
            restart(site, name)
        assert written(site) == sorted(self.names)
        for rows in self.rows:
            rows.assert_kept()

    def end(self):
        """The newest backup restores onto wiped hosts."""
        for name in self.site.servers + self.site.agents:
            self._wipe(name)
        self.restore()
        self.witness()

    def run(self, playbook="site.yml"):
        """Run under a writer, perhaps after a killed run. Return False if it is refused, with nothing changed."""
        site, lab = self.site, self.site.lab
        before = site.pids()
        if self._refusal(playbook):
            output = site.run(playbook=playbook, fails=True)
            assert (changes(output), site.pids()) == ({}, before)
            assert re.search("No host was changed|cannot (change|rotate)|there is no key", flat(output))
            return False
        with nothing_lost(site, [name for name in site.servers if before[name] not in ("", "0")]):
            at = self.chance.choice([None, None, 1, 2, 3])
            print(f"KILL at {at}")
            if not at or run_killed(lab, playbook, site.inventory(), at=at, marks=KILL_POINTS):
                site.run(playbook=playbook)
        return True

    def claim(self):
        node = self.chance.choice(self.site.servers + self.site.agents)
        self.rows.append(claim(self.site, node, f"shop/db-{len(self.names)}-{self.chance.randrange(10**6)}"))

    def forget_variables(self):
        """The claims are in a Namespace of the manifests, so the run must be refused."""
        variables = self.site.variables
        self.site.variables = {name: variables[name] for name in variables_of(self.release)}
        assert not self.run()
        self.site.variables = variables

    def unmount(self):
        host = self.site.lab.hosts[self.chance.choice(self.site.servers + self.site.agents)]
        boot_without_the_disk(host)
        assert "mounted?" in self._refusal("site.yml")
        host.run(f"rmdir {DATA} && mv {DISK} {DATA}")

    def move(self):
        """Give a host a new address, and do as the plan says."""
        site = self.site
        site.lab.hosts[self.chance.choice(site.servers + site.agents)].move_to(201 + len(self.names))
        site.run(k3s_rejoin=re.findall(r"-e k3s_rejoin=([\w,-]+)", self._refusal("site.yml"))[:1])

    def compact(self):
        assert self.run("playbooks/compact.yml")

    def damage(self):
        name = self.chance.choice(self.site.servers)
        self.site.lab.hosts[name].run(f"systemctl stop k3s && truncate -s 9000 {DATA}/server/db/etcd/member/snap/db")
        time.sleep(10)  # for the others to elect a leader
        self.site.run(k3s_rejoin=name)

    def lose_the_quorum(self):
        """Two servers lose their datastores, and keep their volumes."""
        site = self.site
        survivor, *lost = self.chance.sample(site.servers, 3)
        assert wait_for(lambda: self.names[-1] in site.kubectl("get", "secrets", server=survivor), 20)
        for name in lost:
            site.lab.hosts[name].run(f"systemctl stop k3s && rm -r {DATA}/server/db")
        site.run(playbook="playbooks/recover.yml", k3s_recover_confirm=True, k3s_delete_data=self.given_up)

    def _give_up(self, *names):
        """Return the claims of these hosts, and expect their files no more."""
        self.given_up += [rows.claim for rows in self.rows if rows.host.name in names]
        self.rows = [rows for rows in self.rows if rows.host.name not in names]
        pinned = self.site.get("pv", server=next(each for each in self.site.servers if each not in names)).values()
        claims = (each["spec"]["claimRef"] for each in pinned if any(name in str(each["spec"]) for name in names))
        return [f"{each['namespace']}/{each['name']}" for each in claims]

    def _wipe(self, name):
        self.rows = [rows for rows in self.rows if rows.host.name != name]
        self.site.lab.hosts[name].wipe()
        with_provisioner(self.site.lab, self.release, name)

    def change(self):
        key, before = self.chance.choice(sorted(SETTINGS)), self.site.variables["k3s_server_config"]
        config = {**before, key: self.chance.choice([*SETTINGS[key], *SETTINGS[key], None])}
        self.site.variables["k3s_server_config"] = {key: value for key, value in config.items() if value is not None}
        if not self.run():
            self.site.variables["k3s_server_config"] = before

    def add(self):
        site, before = self.site, (self.site.servers, self.site.agents)
        site.servers, site.agents = self.chance.choice([(SERVERS, site.agents), (site.servers, [AGENT])])
        if not self.run():
            site.servers, site.agents = before

    def remove(self):
        site = self.site
        leaving = site.agents or site.servers[1:]
        staying = [name for name in site.servers if name not in leaving]
        if any(rows.host.name in leaving for rows in self.rows):
            assert "k3s_delete_data" in site.run(playbook=REMOVE, fails=True, k3s_remove=leaving)
            self.witness()
        with nothing_lost(site, staying):
            site.run(playbook=REMOVE, k3s_remove=leaving, k3s_delete_data=self._give_up(*leaving))
        with_provisioner(site.lab, self.release, *leaving)
        site.servers, site.agents = staying, []
        assert self.run()

    def wipe(self):
        name = self.chance.choice(self.site.servers)
        self.site.variables["k3s_delete_data"] = self._give_up(name)
        self._wipe(name)
        # While the others elect a leader, the count of etcd's members is in doubt.
        assert wait_for(lambda: not self._refusal("site.yml"), 60, pause=2)
        assert self.run()
        del self.site.variables["k3s_delete_data"]

    def cut_off(self):
        """No other server may restart meanwhile, since that would cost the quorum."""
        site, name = self.site, self.chance.choice(self.site.servers[1:])
        others = [each for each in site.servers if each != name]
        before = site.pids(*others)
        site.lab.hosts[name].cut_off()
        assert wait_for(lambda: self._is_ready(name) is False, 120, pause=2)
        with nothing_lost(site, others):
            config = {**site.variables["k3s_server_config"], "kube-scheduler-arg": ["v=1"]}
            assert "quorum" in site.run(fails=True, k3s_server_config=config)
        assert site.pids(*others) == before
        site.lab.hosts[name].reconnect()
        assert wait_for(lambda: self._is_ready(name), 120, pause=2)

    def _is_ready(self, name):
        """None while the API does not answer."""
        with contextlib.suppress(LabError):
            return name in self.site.ready()

    def rotate(self):
        self.run(self.chance.choice(["playbooks/rotate_token.yml", "playbooks/rotate_encryption_keys.yml"]))

    def upgrade(self):
        before = dict(self.site.variables)
        self.site.variables.update(variables_of(self.release))
        if not self.run():
            self.site.variables = before

    def back_up(self):
        while self.given_up:  # or the backup would fail for them
            self.site.kubectl("delete", "--namespace=shop", "pvc", self.given_up.pop().removeprefix("shop/"))
        self.site.run(playbook=BACKUP, k3s_backup_to=self.folder, k3s_backup_keep=1)
        self.newest = list(self.names), copy.deepcopy(self.site.variables), list(self.rows)

    def restore(self):
        """With today's inventory, or as the plan's refusals advise: the backup's variables, and then one server."""
        site, (names, variables, rows) = self.site, self.newest
        if self._refusal(RESTORE):
            site.variables = copy.deepcopy(variables)
            if "Restore it to one ordinary server" in self._refusal(RESTORE):
                for name in site.servers[1:]:
                    self._wipe(name)
                site.servers = site.servers[:1]
        restore(site, self.folder, k3s_volumes_to=site.servers[0])
        for each in (each for each in rows if each.host.name not in site.servers + site.agents):
            each.host = site.lab.hosts[site.servers[0]]
        assert all(each.on_disk() for each in self.rows)
        self.names, self.rows, self.given_up = list(names), list(rows), []

    def _refusal(self, playbook):
        inventory = self.site.inventory(k3s_restore_from=self.folder, k3s_volumes_to=self.site.servers[0])
        done = self.site.lab.playbook(playbook, inventory, "--check")
        assert "PLAY RECAP" in done.stdout, f"The run broke off: {done.stderr}"
        refusal = flat(done.stdout).rpartition("fatal:")[2] if done.returncode else ""
        print(f"REFUSED: {refusal}" if refusal else "ACCEPTED")
        return refusal


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_is_refused_or_loses_nothing(lab_up, release, seed):
    sequence = Sequence(lab_up(*SERVERS, AGENT), release, seed)
    for _ in range(STEPS):
        sequence.step()
    sequence.end()

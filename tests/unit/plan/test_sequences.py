"""Seeded random sequences of changes and faults. Each run is refused, or leaves every Secret readable, every
volume that was not given up by name, servers that can all start again, and a newest backup that the
inventory can restore.

KEELSON_SEQUENCES sets how many are drawn.
"""

import contextlib
import os
import random
from dataclasses import replace
from typing import NamedTuple

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts.datastore import KEYS, PASSWORDS
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts.identity import read_passwords
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.options import OPTIONS
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import FromBackup, Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.tokens import Token
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import source
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.selection import Destinations
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.remove_node import plan as remove_node
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import plan as restore_plan
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.rotation import checks

from tests.lab.base import IN_CI
from tests.unit.plan.data_world import DataWorld
from tests.unit.plan.world import steps, waves

VERSIONS = ["v1.27.5+k3s1", "v1.28.9+k3s1", "v1.29.9+k3s1", "v1.30.14+k3s1", "v1.31.14+k3s1"]
# Those that touch the data are drawn as often as all the other keys together.
RISKY = {"agent-token": ["one", "two", None], "secrets-encryption": [True, None], "cluster-init": [True, None]}
ANY_VALUE = [True, False, "1", "text", "10.99.0.0/16", None]
# These would make the simulation, which has no such parts, fail for reasons of its own.
NOT_SIMULATED = {"node-name", "with-node-id", "token", "token-file", "agent-token-file", "data-dir"}
WAIVED = ["fixed-agent-token", "unsaved-file"]


class Bundle(NamedTuple):
    facts: FromBackup
    password: str
    version: str
    config: dict
    contents: tuple
    written: set


class Sequence:
    def __init__(self, seed):
        self.chance, self.told, self.written = random.Random(seed), [], set()
        version, servers = self.chance.choice(VERSIONS), self.chance.choice([1, 1, 3])
        config = self.chance.choice([{}, {"secrets-encryption": False}])
        self.world = DataWorld(servers, 1, seed=seed, k3s_version=version, k3s_server_config=config).run()
        # The claims whose files must be there.
        self.claims = set()
        self.told.append(f"{servers} on {version}")
        self.back_up()

    def step(self):
        world = self.world
        self.written.add(secret := len(self.told))
        world.secrets[secret] = world.key(self.chance.choice(world.servers))
        others = [self.back_up, self.shrink, self.rotate_token, self.rotate_keys, self.restore, self.lose_the_servers]
        operation = self.chance.choice(
            [
                *others,
                *[self.back_up, self.claim, self.claim, self.unmount, self.move, self.break_member],
                *[self.change] * 9,
            ]
        )
        self.told.append(operation.__name__)
        operation()
        self.witness()

    def run(self, **options):
        """Run site.yml's plan to its end, perhaps after a run that is killed and one that lacks a server."""
        world, killed_after = self.world, self.chance.choice([None, None, *range(1, 6)])
        self.told.append(f"  run, killed after {killed_after}")
        world.set(k3s_delete_data=sorted({each["claim"] for each in world.volumes} - self.claims))
        world.run(actions=killed_after, **options)
        if killed_after and not options and self.chance.random() < 0.3:
            self.told.append(f"  cut_off {self.cut_off()}")
            if not world.plan().findings.problems:
                world.run()
        world.unreachable.clear()
        world.run(**options)

    def change(self):
        """Make one or two changes and run. Take back what is refused."""
        world, moves = self.world, [self.set_risky] * 3 + [self.set_any] * 3
        moves += [self.waive, self.upgrade, self.grow, self.add_agent, self.wipe, self.cut_off, self.stop]
        moves += [self.forget_variables] * 2
        variables, servers, agents = dict(world.variables), list(world.servers), list(world.agents)
        for move in self.chance.sample(moves, self.chance.choice([1, 2])):
            self.told.append(f"  {move.__name__} {move() or ''}")
        if problems := world.plan().findings.problems:
            self.told.append(f"  refused: {problems[0][:80]}")
            world.variables, world.servers, world.agents = variables, servers, agents
            world.unreachable.clear()
        self.run()

    def claim(self):
        """List a claim in a manifest of its own, and bind it on any host."""
        world, name = self.world, f"db-{len(self.told)}"
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}}
        world.set(k3s_manifests=[*world.variables.get("k3s_manifests", []), {"name": name, "content": [claim]}])
        self.run()
        world.claim(self.chance.choice(world.servers + world.agents), f"default/{name}")
        self.claims.add(f"default/{name}")

    def forget_variables(self):
        """Leave the inventory as it is when group_vars is not found."""
        self.world.variables = {"k3s_version": self.world.variables["k3s_version"], "k3s_server_config": {}}

    def unmount(self):
        """Boot a host without its data disk. No run may take that for a new host."""
        world, name = self.world, self.chance.choice(self.world.servers + self.world.agents)
        mount = world.unmount(name)
        assert "mounted?" in " ".join(world.plan().findings.problems), name
        mount()
        world.known.pop(name, None)

    def move(self):
        """Give a host a new address, and do as the plan says."""
        world, name = self.world, self.chance.choice(self.world.servers + self.world.agents)
        world.move(name, f"192.0.2.{100 + len(self.told)}")
        problems = " ".join(world.plan().findings.problems)
        assert (f"-e k3s_rejoin={name}`" in problems) == (name in world.members)
        self._rejoin(name)

    def break_member(self):
        if (name := self._fault(self.world.stop)) != "nobody":
            self._rejoin(name)

    def _rejoin(self, name):
        self.world.set(k3s_rejoin=name)
        self.run()
        self.world.set(k3s_rejoin=[])

    def _lose_disks(self, *names):
        self.claims -= {each["claim"] for each in self.world.volumes if each["node"] in names}
        self.world.wipe(*names)

    def set_risky(self):
        key = self.chance.choice(sorted(RISKY))
        return self._set(key, self.chance.choice(RISKY[key]))

    def set_any(self):
        return self._set(self.chance.choice(sorted(OPTIONS.keys() - NOT_SIMULATED)), self.chance.choice(ANY_VALUE))

    def _set(self, key, value):
        config = {**self.world.variables["k3s_server_config"], key: value}
        self.world.set(k3s_server_config={key: value for key, value in config.items() if value is not None})
        return f"{key}={value}"

    def waive(self):
        self.world.set(k3s_waive=WAIVED)

    def upgrade(self):
        place = VERSIONS.index(self.world.variables["k3s_version"])
        self.world.set(k3s_version=VERSIONS[min(place + 1, len(VERSIONS) - 1)])

    def grow(self):
        self.world.add(*(f"s{len(self.world.servers) + n}" for n in (1, 2) if len(self.world.servers) < 5))

    def add_agent(self):
        self.world.add(f"a{len(self.world.agents) + 1}")

    def _fault(self, happen):
        """It strikes a server only where etcd can bear that."""
        world, name = self.world, self.chance.choice(self.world.servers)
        if len(world.members) > 2 and not any(world[each]["not_ready_reason"] for each in world.members):
            happen(name)
            return name
        return "nobody"

    def wipe(self):
        return self._fault(self._lose_disks)

    def cut_off(self):
        return self._fault(self.world.switch_off)

    def stop(self):
        return self.world.stop(name := self.chance.choice(self.world.servers)) and name

    def shrink(self):
        """Remove the last two servers, or else an agent, if the plan allows it."""
        world = self.world
        leaving = world.servers[-2:] if len(world.servers) > 2 else world.agents[1:][-1:]
        cluster, findings = world.observe()
        remove_node.removal_steps(cluster, leaving, False, findings, Destinations({}))
        for name in () if findings.checks else leaving:
            (world.servers if name in world.servers else world.agents).remove(name)
            for each in (world.hosts, world.disks, world.members, world.registered):
                each.pop(name, None)
        self.run()

    def _rotate(self, name, operation, begin):
        world = self.world
        servers = [node for node in world.nodes() if node.role == "server"]
        try:
            actor, _ = checks.actor(servers, name)
            note = checks.token_note(servers, actor, None) if name == "token" else {"settled": {}}
        except KeelsonError as error:
            self.told.append(f"  refused: {str(error)[:80]}")
            return
        world[actor.name]["backups"][name] = note
        plan = world.plan(operation=operation)
        if not (plan.findings.problems or checks.other_work(plan, name)):
            begin(actor.name, note)
            assert world.plan().findings.checks, "site.yml would run in the middle of a rotation."
            self.run(operation=operation)
        world[actor.name]["backups"][name] = None

    def rotate_token(self):
        self._rotate("token", Operation.ROTATE_TOKEN, lambda actor, note: self.world.change_token(actor, note["new"]))

    def rotate_keys(self):
        if KEYS in self.world.saved:
            self._rotate("keys", Operation.ROTATE_KEYS, lambda *_: self.world.change_key())

    def back_up(self):
        world = self.world
        server = backup.choose_server(world.nodes(), world.request(operation=Operation.BACKUP))
        facts = FromBackup(server.datastore, source.fixed_settings(server), KEYS in world.disks[server.name])
        facts = replace(facts, agent_password=read_passwords(world.saved[PASSWORDS][0])["node"])
        password, config = world.password(server.name), world.variables["k3s_server_config"]
        contents = world.snapshot(server.name)
        self.newest = Bundle(facts, password, str(server.version), config, contents, set(self.written))

    def lose_the_servers(self):
        """With most of them wiped, no empty cluster may take the place of the old one."""
        world = self.world
        self._lose_disks(*self.chance.sample(world.servers, len(world.servers) // 2 + 1))
        assert any("k3s.restore" in each or "k3s.recover" in each for each in world.plan().findings.problems)
        self.restore()

    def _plan_restore(self):
        """Today's inventory takes the newest backup, but for what the backup's release cannot do."""
        world, newest = self.world, self.newest
        versions, request = dict.fromkeys(world.hosts, newest.version), world.request(operation=Operation.RESTORE)
        plan = restore_plan.make_plan(world.nodes(), request, world, newest.facts, newest.password, versions)
        excused = {"fixed-secrets-encryption"} if newest.version == VERSIONS[0] else set()
        excused |= {"wrong-version"} if newest.version != world.variables["k3s_version"] else set()
        assert plan.findings.checks <= excused, plan.findings.problems
        return plan

    def restore(self):
        world, newest = self.world, self.newest
        if self._plan_restore().findings.checks:
            world.set(k3s_server_config=newest.config)
        world.set(k3s_version=newest.version)
        plan = self._plan_restore()
        world.restore(newest.contents, plan, restore_plan.first_stage(plan, newest.facts))
        self.run(operation=Operation.RESTORE)
        world[plan.restored]["backups"]["restore"] = None
        self.written = set(newest.written)

    def witness(self):
        world = self.world
        if world.applied and not all(world[name]["contents"]["groups"] for name in world.servers):
            # A restore leaves the manifests to site.yml.
            assert {"restore", "lose_the_servers"} & set(self.told[-3:])
            world.run()
        if "save agent-token to the datastore" in steps(world.plan()).get("s1", []):
            # Several servers can do so only once all run the release that the last run brought.
            assert any("upgrade" in each for each in self.told[-4:])
            world.run()
        plan = world.plan()
        assert (waves(plan), steps(plan)) == ([], {}), "The run left work."
        assert [name for name in world.servers if world.cannot_start(name)] == []
        assert world.claims_with_files() >= self.claims
        [key] = {world.key(name) for name in world.servers}
        assert {secret for secret, used in world.secrets.items() if used in (None, key)} == self.written
        if key and KEYS not in world.saved:
            assert any("not in the datastore" in each for each in plan.findings.warnings)
        agents_passwords = {Token.parse(node.on_disk["token"]).password for node in plan.cluster.agents}
        assert {world[name]["identity"]["agent_password"] for name in world.servers} == agents_passwords
        self._plan_restore()


@pytest.mark.parametrize("seed", range(int(os.environ.get("KEELSON_SEQUENCES", 150 if IN_CI else 6))))
def test_a_run_is_refused_or_leaves_the_data_whole(seed):
    sequence = Sequence(seed)
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: print("\n".join(sequence.told)))
        for _ in range(8):
            sequence.step()

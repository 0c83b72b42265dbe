"""Scripted nodes that remember: each cluster is a `World` in a file, which the playbook's calls change."""

import contextlib
import fcntl
import hashlib
import json
import os
import pickle
import sqlite3
import time

from ansible.errors import AnsibleConnectionFailure
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import bundling

from tests.unit.plan.world import World, authority, copied


class Shop(World):
    """A cluster of a fleet. All have the same addresses and hostnames. Its hosts are s1-NAME, a1-NAME and so on."""

    def __init__(self, name, servers=1, agents=0, **variables):
        self.name = name
        # By host and function, the error that it gives; and by function, how long it takes.
        self.errors, self.delays = {}, {}
        # Everything that its hosts were sent, the releases that they hold, and when each was last started.
        self.received, self.staged, self.started_at, self.short = [], {}, {}, []
        super().__init__(0, 0, k3s_cluster_name=name, **variables)
        self.ca = authority(name)
        self.add(*(f"s{n + 1}-{name}" for n in range(servers)), *(f"a{n + 1}-{name}" for n in range(agents)))
        for host in self.hosts:
            self[host]["network"]["hostname"] = host[:2]

    def address(self, name):
        return super().address(name[:2])

    def versions(self):
        return {(host["binary"] or {}).get("version") for host in self.hosts.values()}

    def on_survey_survey(self, name, **_):
        survey = copied(self._survey(name))
        survey["system"]["clock"] = time.time()
        survey["changed_ago"] = time.time() - self.started_at[name] if name in self.started_at else None
        if "nodes" in survey["cluster"]:
            survey["cluster"] |= {"packaged": [], "workloads": self.short}
        return survey

    def on_service_start(self, name, **arguments):
        self.started_at[name] = time.time()
        return super().on_service_start(name, **arguments)

    def on_service_wait(self, name, **arguments):
        if "fatal.example.org" in self[name]["sources"]["text"]:
            return {"waiting_for": "k3s", "crashes": 9}
        return super().on_service_wait(name, **arguments)

    def on_service_diagnose(self, *_, **__):
        return {"trouble": None, "log": []}

    def on_service_roll_back(self, name, **_):
        good = self[name]["record"].get("good")
        if good:
            self[name]["sources"] = copied(good["sources"])
        return {"profile": good and good["profile"]}

    def on_binary_missing_files(self, name, assets, **_):
        return {"names": [each["name"] for each in assets if self.staged.get(name) != each["sha256"]]}

    def on_binary_stage(self, name, assets, **_):
        self.staged[name] = assets[0]["sha256"]

    def on_bundling_export(self, name, facts, outbox, **_):
        from tests.unit.backup.conftest import KINE, bootstrap

        token = self[name]["identity"]["token"]
        with contextlib.closing(sqlite3.connect(f"{outbox}/state.db")) as database, database:
            database.execute(KINE)
            sealed = bootstrap(token.rpartition(":")[2], self.ca)
            database.execute("INSERT INTO kine (name, deleted, value) VALUES (?, 0, ?)", sealed)
        with open(f"{outbox}/bundle", "wb") as file:
            bundling.pack(file, f"{outbox}/state.db", {"token": token}, facts)
        return {"path": f"{outbox}/bundle"}

    def on_verify_run(self, *_, **__):
        return {"results": {}, "image": "busybox", "problems": []}

    def on_diagnosis_collect(self, name, **_):
        return {"files": {"k3s.log": f"{name} has {self[name]['identity']['token']}"}, "secrets": []}


def _file(folder, host):
    return folder / "clusters" / host.partition("-")[2]


def save(folder, shop):
    (folder / "clusters").mkdir(exist_ok=True)
    (folder / "clusters" / shop.name).write_bytes(pickle.dumps(shop))


def load(folder, name):
    return pickle.loads((folder / "clusters" / name).read_bytes())


def answer(folder, host, wanted):
    with (folder / "calls").open("a") as log:
        print(host, wanted.function, file=log)
    with _file(folder, host).open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        shop = pickle.load(file)
        if host in shop.unreachable:
            raise AnsibleConnectionFailure(shop.errors.get((host, "ssh"), "No route to host"))
        if error := shop.errors.get((host, wanted.function)):
            raise KeelsonError(error)
        reply = shop.answer(host, wanted)
        shop.received.append(json.dumps(wanted.arguments))
        file.seek(0)
        pickle.dump(shop, file)
    time.sleep(shop.delays.get(wanted.function, 0))
    return reply


def facts(folder, host):
    shop = pickle.loads(_file(folder, host).read_bytes())
    if host in shop.unreachable:
        raise AnsibleConnectionFailure(shop.errors.get((host, "ssh"), "No route to host"))
    return {"ansible_default_ipv4": {"address": shop.address(host)}}


def releases(folder, *versions):
    """Return a folder with these releases, for k3s_airgap_dir."""
    for version in versions:
        os.makedirs(own := folder / "releases" / version, exist_ok=True)
        (own / "k3s").write_text(version)
        (own / "sha256sum-amd64.txt").write_text(f"{hashlib.sha256(version.encode()).hexdigest()}  k3s\n")
    return str(folder / "releases")

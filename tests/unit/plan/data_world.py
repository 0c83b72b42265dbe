"""A World whose servers treat their shared files and their datastore as k3s does.

The rules are those of the contract suite: the datastore's copy is written at creation, in the move to etcd and by a
change of token; and a server exits at its start if a file on its disk differs from that copy and is newer.
"""

import base64
import copy
import hashlib
import json
import random
from dataclasses import replace
from datetime import datetime, timezone

from ansible_collections.keelson.k3s.plugins.module_utils.node.facts.datastore import BOOTSTRAP_FILES, KEYS, PASSWORDS
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts.identity import read_passwords
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.manifests import deletions
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.tokens import Token
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases import history
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.unit.plan.world import NOW, World, digest

SALT = b"0123456789abcdef"
NO_KEY = json.dumps({"identity": {}})


class Exited(Exception):
    """k3s cannot start."""


def key_file(secret):
    return json.dumps({"secret": secret})


def sealed(files, password):
    """The datastore's key and value for these files, each a text and a time."""
    entries = {
        field: {
            "Content": base64.b64encode(files[name][0].encode()).decode(),
            "Timestamp": datetime.fromtimestamp(files[name][1], timezone.utc).isoformat(),
        }
        for field, name in BOOTSTRAP_FILES.items()
        if name in files
    }
    key, nonce = hashlib.pbkdf2_hmac("sha1", password.encode(), SALT, 4096, 32), bytes(12)
    text = base64.b64encode(nonce + AESGCM(key).encrypt(nonce, json.dumps(entries).encode(), None))
    return {f"/bootstrap/{digest(password)[:12]}": (SALT + b":" + text).decode()}


class DataWorld(World):
    def __init__(self, *counts, seed=0, **variables):
        # The shared files of each server's disk and of the datastore; and the members that a stopped server knows.
        self.disks, self.saved, self.known = {}, {}, {}
        # The Secrets that the cluster holds, each with the key that encrypts it.
        self.secrets = {}
        # The objects that k3s has applied, by Addon.
        self.applied = {}
        self.now, self.chance, self._sealed = NOW, random.Random(seed), {}
        super().__init__(*counts, **variables)

    def wipe(self, *names):
        for name in names:
            self.disks[name] = {}
            self.known.pop(name, None)
        return super().wipe(*names)

    def stop(self, *names):
        for name in names:
            if self[name]["service"]["active"] == "active":
                self.known[name] = list(self.members.values())
        return super().stop(*names)

    def _survey(self, name):
        survey = super()._survey(name)
        if name not in self.servers:
            return survey
        disk, kind = self.disks[name], survey["identity"]["datastore"]
        members = self.known.get(name, list(self.members.values()))
        own = {
            "files": {file: {"sha256": digest(text), "time": time} for file, (text, time) in disk.items()},
            "keys": disk.get(KEYS, [None])[0],
            "sealed": self._sealed if kind else {},
            "members": members if kind == "etcd" else [],
            **dict.fromkeys(["removed", "move_cut_short", "left_in_sqlite"], False),
        }
        if "nodes" in survey["cluster"]:
            survey["cluster"]["holders"] = list(deletions.as_noted(self.applied))
        if kind == "etcd" and survey["not_ready_reason"]:
            survey = {"applied": 1, **survey}
        return {**survey, "datastore": {**own, **survey.get("datastore", {})}}

    def on_rejoin_leave(self, name, config, **arguments):
        super().on_rejoin_leave(name, config=config, **arguments)
        self.known.pop(name, None)
        if config is None:
            self.disks[name] = {}

    def on_rotation_owe_rewrite(self, name, **_):
        self[name]["record"]["owed_rewrite"] = True

    def on_rotation_encrypt_old_secrets(self, name, **_):
        self.secrets = {secret: used or self.key(name) for secret, used in self.secrets.items()}
        self[name]["record"]["owed_rewrite"] = False

    def on_bootstrap_files_save(self, name, **_):
        assert history.TOKEN_ROTATION.within(self.version(name)), "This release cannot save."
        self.save(name)

    def on_bootstrap_files_prepare_encryption(self, name, **_):
        assert history.ENABLES_ENCRYPTION_LATER.within(self.version(name)), "This release cannot prepare."
        self.disks[name][KEYS] = NO_KEY, self.now
        self.save(name)

    def on_bootstrap_files_outdate_passwords(self, name, stored=None, **_):
        text = base64.b64decode(stored["content"]).decode() if stored else self.disks[name][PASSWORDS][0]
        self._put(name, PASSWORDS, text, stored["time"] if stored else 1)

    def on_deploy_write(self, name, files, objects, **_):
        """The files are applied at once, and the provisioner erases the volume of a claim that has left them."""
        contents = self[name]["contents"]
        contents["groups"]["manifests"] = {"paths": list(files), "objects": objects, "settled": True}
        contents["files"] = {path: {"sha256": digest(it["content"]), "mode": it["mode"]} for path, it in files.items()}
        before, after = ({each["name"] for each in deletions.as_noted(it)} for it in (self.applied, objects))
        for volume in [each for each in self.volumes if each["claim"] in before - after]:
            self.volumes.remove(volume)
            self[volume["node"]]["storage"]["folders"].pop(volume["path"], None)
        self.applied = objects

    def claims_with_files(self):
        there = {(name, path) for name, host in self.hosts.items() for path in host["storage"]["folders"]}
        return {each["claim"] for each in self.volumes if (each["node"], each["path"]) in there}

    def version(self, name):
        return Version.parse(self[name]["binary"]["version"])

    def save(self, name):
        self.saved = dict(self.disks[name])
        self._sealed = sealed(self.saved, Token.parse(self[name]["identity"]["token"]).password)

    def password(self, name):
        return Token.parse(self[name]["identity"]["token"]).password

    def key(self, name):
        return self.disks[name].get(KEYS, [None])[0]

    def change_token(self, name, new):
        """As the server that is asked does it. The others learn of it at their next start."""
        identity, old = self[name]["identity"], self.password(name)
        identity["token"] = identity["token"].replace(old, new)
        self.now += 10
        self._put(name, PASSWORDS, self.disks[name][PASSWORDS][0].replace(old, new), self.now)
        self.save(name)

    def change_key(self):
        """All stages of a rotation of the keys in one, which leaves each server a restart to do."""
        self.now += 10
        for name in self.servers:
            self.disks[name][KEYS] = key_file(f"of {self.now}"), self.now
            self[name]["record"]["owed"] = ["encryption keys"]
        self.secrets = dict.fromkeys(self.secrets, self.key(self.servers[0]))
        self.save(self.servers[0])

    def snapshot(self, name):
        """What a bundle of that server holds."""
        return copy.deepcopy((self.saved, self._sealed, self.secrets, self.disks[name].get(KEYS)))

    def restore(self, snapshot, plan, stage):
        """Clear every host, and carry out the first stage of that plan."""
        self.saved, self._sealed, self.secrets, keys = copy.deepcopy(snapshot)
        volumes = {name: host["storage"] for name, host in self.hosts.items()}
        self.wipe(*self.hosts)
        for name, host in self.hosts.items():
            host["storage"] = volumes[name]
        self.members, self.registered = {}, {}
        self.disks[plan.restored] = {**({KEYS: (keys[0], 1)} if keys else {}), **self.saved}
        self[plan.restored]["identity"]["datastore"] = "etcd" if stage.rollouts[0].profile["etcd"] else "sqlite"
        self[plan.restored]["backups"]["restore"] = {"stage": "serving"}
        self.carry_out(replace(plan, waves=stage.waves, assigned=stage.steps))
        for rollout in stage.rollouts:
            self[rollout.host]["listeners"] = {}  # the plan's are those of the last stage

    def _put(self, name, file, text, time):
        self.disks[name][file] = text, time
        if file == PASSWORDS:
            self[name]["identity"]["agent_password"] = read_passwords(text)["node"]

    def cannot_start(self, name):
        """The files over which that server would exit if it started alone, as after a power cut."""
        disk = self.disks[name]
        return [
            file
            for file, (text, time) in self.saved.items()
            if file in disk and disk[file][0] != text and disk[file][1] - time >= 3
        ]

    def _come_up(self, name, config, was_up):
        had = self[name]["identity"]["datastore"]
        if files := name in self.servers and self.cannot_start(name):
            raise Exited(f"{name}: {files} newer than datastore")
        if name in self.servers and not had and "server" not in config:
            self.secrets = {}
        if was_up and name in self.members and len(self.members) > 2:
            others = [each for each in self.members if each != name and self[each]["not_ready_reason"] is None]
            assert self[name]["not_ready_reason"] or len(others) > len(self.members) // 2, (
                f"{name} took the quorum with it."
            )
        super()._come_up(name, config, was_up)
        if name not in self.servers:
            return
        if self.saved and not any(digest(self.password(name)).startswith(key[-12:]) for key in self._sealed):
            raise Exited(f"{name}: bootstrap data already found and encrypted with different token")
        self.now += 10
        self.known.pop(name, None)
        identity, disk = self[name]["identity"], self.disks[name]
        wanted = {"node": identity["agent_password"], "server": Token.parse(identity["token"]).password}
        if not had and not history.BOOTSTRAP_FROM_DATASTORE.within(self.version(name)):
            disk.update(next((self.disks[each] for each in self.servers if self.disks[each]), {}))
        disk.update(self.saved)
        if read_passwords(disk.get(PASSWORDS, [""])[0]) != wanted:
            rows = [f"{password},{user},{user},k3s\n" for user, password in wanted.items()]
            self._put(name, PASSWORDS, "".join(self.chance.sample(rows, 2)), self.now)
        if config.get("secrets-encryption"):
            disk.setdefault(KEYS, (key_file(f"that {name} made at {self.now}"), self.now))
        if not self.saved or (had, identity["datastore"]) == ("sqlite", "etcd"):
            self.save(name)

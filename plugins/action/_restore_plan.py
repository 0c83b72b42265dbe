"""Finds and verifies a backup, and checks that it may replace what is on the hosts."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Any

from ansible.utils.display import Display

from ..module_utils.errors import KeelsonError
from ..module_utils.parse import flag, names
from ..plugin_utils import store, surveys
from ..plugin_utils.backup import bundle, location, s3, shelves
from ..plugin_utils.backup.location import Location
from ..plugin_utils.backup.remote import Steps
from ..plugin_utils.operations import restore
from ..plugin_utils.plan.findings import Findings, listed, refusal
from ..plugin_utils.plan.model import Operation, Request
from ..plugin_utils.plan.node import Node
from ..plugin_utils.version import Version


class ActionModule(Steps):
    def step_locate(self, servers: Any, agents: Any, selected: list[str], **given: Any) -> dict[str, Any]:
        source = Location.parse(given["source"], "k3s_restore_from", given["hosts"])
        if not flag(given["confirm"], "k3s_restore_confirm") and not self.check_mode:
            raise KeelsonError(
                f"This stops the cluster on {listed(selected)} and takes it back to {source}. No host was changed. "
                "To go ahead, add `-e k3s_restore_confirm=true`; to verify the backup only, use --check."
            )
        everyone = list(dict.fromkeys([*names(servers), *names(agents), *selected]))
        nodes, findings = _load(everyone), Findings()
        restore.check_hosts(
            nodes, Request(names(servers), sliced=given["sliced"], operation=Operation.RESTORE), findings
        )
        _stop_on(findings)
        first = next(node for node in nodes if node.role == "server")
        request = {
            "everyone": everyone,
            "source": asdict(source),
            "s3": s3.settings(given["s3"], first.wanted.config) if source.bucket else {},
            "passphrase": location.passphrase(given["passphrase"]),
            "over_other": flag(given["over_other"], "k3s_restore_over_other_cluster"),
        }
        store.put("restore", "request", request)
        return {"keeper": source.host or first.name}

    def step_verify(self) -> dict[str, Any]:
        request, findings = store.get("restore", "request"), Findings()
        nodes = [node for node in _load(request["everyone"]) if node.survey and node.selected]
        servers = [node for node in nodes if node.role == "server"]
        try:
            source, backup, spare_token = self._obtain(request, servers)
        except KeelsonError as error:
            raise KeelsonError(f"{error} No host was changed.") from None
        unlocked = restore.unlock(backup, spare_token, servers, findings)
        if not unlocked:
            raise KeelsonError(refusal(findings.problems))
        stated = backup.manifest.get("k3s_version")
        made_with = Version.parse(stated) if stated else backup.datastore.version
        versions = {node.name: restore.version_for(node, made_with, findings) for node in nodes}
        restore.check_same_cluster(nodes, unlocked.ca, request["over_other"], findings)
        _stop_on(findings)

        first, stage = restore.progress_of(servers, backup.sha256)
        job: dict[str, Any] = {
            "stage": stage,
            "first": first,
            "hosts": {node.name: _describe(node) for node in nodes},
            "note": {"backup": backup.sha256, "source": str(source)},
            "path": backup.datastore.path,
            "kind": backup.datastore.kind,
            "files": unlocked.files,
            "backup": asdict(restore.describe(backup, unlocked, servers)),
            "password": unlocked.password,
            "versions": versions,
        }
        store.put("restore", "job", job)
        summary = {"source": str(source), "datastore": job["kind"], "created": backup.manifest.get("created")}
        if left_out := [name for name in request["everyone"] if name not in job["hosts"]]:
            findings.warn([], f"{listed(left_out)}: Is left out of the restore. Restart k3s-agent there afterwards.")
        for warning in findings.warnings:
            Display().warning(warning)
        Display().display(
            f"{source} is whole, and its token is known: {job['kind']}, from k3s {made_with or '(unknown)'}."
        )
        Display().display(_OUTLOOK[stage == "new"])
        return {"stage": stage, "summary": summary, "changed": self.check_mode}

    def _obtain(self, request: dict[str, Any], servers: list[Node]) -> tuple[Location, bundle.Backup, str]:
        work, given = self.workroom(), Location(**request["source"])
        shelf = self.shelf(given, request["s3"])
        source = shelves.choose(shelf, given, {bundle.cluster_id(node.ca) for node in servers if node.ca})
        path, spare_token = os.path.join(work, "fetched"), ""
        shelf.get(source.path, path)
        backup = bundle.open_backup(path, str(source), request["passphrase"], work)
        if not backup.token and shelf.look(f"{source.path}.token")["is_file"]:
            shelf.get(f"{source.path}.token", f"{path}.token")
            with open(f"{path}.token", encoding="utf-8-sig", errors="surrogateescape") as file:
                spare_token = file.read(8192)
        return source, backup, spare_token


_OUTLOOK = {
    True: "The plan below is for the hosts once their data is moved aside; the cluster is created from the backup.",
    False: "An earlier run put this backup in place. This one finishes that restore.",
}


def _load(hosts: list[str]) -> list[Node]:
    return [node for node in map(surveys.load, hosts) if node]


def _stop_on(findings: Findings) -> None:
    if findings.checks:
        raise KeelsonError(refusal(findings.problems))


def _describe(node: Node) -> dict[str, Any]:
    return {
        "role": node.role,
        "data_dir": node.identity["data_dir"],
        "network": node.survey["network"],
        "node_id": node.survey["backups"]["node_id"],
    }

"""Prints the report, and writes the metrics and the operator's kubeconfig."""

from __future__ import annotations

import os
from typing import Any, ClassVar

from ansible.utils.display import Display

from ..module_utils.files import read_text, write_file
from ..module_utils.node.certs.certificates import TLS
from ..module_utils.parse import names
from ..plugin_utils import kubeconfig, store
from ..plugin_utils.action import Action
from ..plugin_utils.certs import options, report
from ..plugin_utils.certs.member import Member

_TEXTFILE_LIMIT = 64 * 1024 * 1024


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "selected": {"type": "list", "elements": "str", "required": True},
        "options": {"type": "raw", "required": True},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        wanted = options.Options.read(args["options"])
        members = [options.kept(name) for name in args["selected"]]
        servers = [options.kept(name) for name in names(args["options"]["servers"])] if wanted.renew else []
        done = {each.name: words for each in members if (words := store.get("certs-done", each.name))}
        store.clear("certs", "certs-plan", "certs-done", "certs-halt")

        nodes = report.nodes(members, done)
        Display().display(report.as_table(nodes))
        for advice in report.advice(members, done):
            Display().warning(advice)
        failures = {}
        for member in members:
            excused = wanted.fail_below is None or (self.check_mode and member.name in done)
            if failure := member.error or (None if excused else report.shortfall(member, wanted.fail_below or 0)):
                failures[member.name] = failure
        changes = [self._write_metrics(members, wanted), self._write_kubeconfig(servers, wanted)]
        return {"changed": any(changes), "report": {"format": report.FORMAT, "nodes": nodes}, "failures": failures}

    def _write_metrics(self, members: list[Member], wanted: options.Options) -> bool:
        if not wanted.textfile:
            return False
        text = report.metrics(members, wanted.cluster_name)
        changed = read_text(wanted.textfile, _TEXTFILE_LIMIT) != text
        if not self.check_mode:
            # Written even if it is the same: the exporter reports its age, which shows that the schedule still runs.
            write_file(wanted.textfile, text, 0o644)
        return changed

    def _write_kubeconfig(self, servers: list[Member], wanted: options.Options) -> bool:
        servers = [each for each in servers if each.seen.get("admin")]
        healthy = [each for each in servers if not (each.error or each.seen["lacking"] or each.broken())]
        if not (wanted.kubeconfig and healthy):
            return False
        # The server whose admin certificate lasts longest.
        source = max(healthy, key=lambda each: [one["end"] for one in _named(each, "client-admin")])
        if wanted.endpoint:
            candidates = [(wanted.endpoint.host, wanted.endpoint.port or source.profile.https_port)]
        else:
            candidates = [
                (address, each.profile.https_port)
                for each in sorted(servers, key=lambda each: (each not in healthy, each.name))
                for address in (*names(each.config.get("node-external-ip")), *each.addresses, each.ssh_address)
            ]
        path = os.path.abspath(os.path.expanduser(wanted.kubeconfig))
        outcome = kubeconfig.deliver(
            source.seen["admin"],
            path=path,
            name=wanted.cluster_name,
            candidates=list(dict.fromkeys(candidates)),
            sans=[name for each in servers for one in _named(each, "serving-kube-apiserver") for name in one["names"]],
            merge_into=wanted.merge_into,
            check_mode=self.check_mode,
        )
        for warning in outcome.warnings:
            Display().warning(warning)
        Display().display(f"Kubeconfig: {path} ({outcome.server})")
        return outcome.changed


def _named(member: Member, name: str) -> list[dict[str, Any]]:
    return [each for each in member.certificates if each["name"] == f"{TLS}/{name}"]

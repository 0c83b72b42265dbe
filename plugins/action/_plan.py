"""Makes the plan, once for the whole play, and fetches what it needs before any host is changed."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Any, ClassVar

from ansible.utils.display import Display

from ..module_utils.errors import KeelsonError
from ..plugin_utils import kubeconfig, progress, store, surveys
from ..plugin_utils.action import Action
from ..plugin_utils.plan import access, report
from ..plugin_utils.plan.findings import listed, refusal
from ..plugin_utils.plan.node import Node
from ..plugin_utils.plan.planner import Plan, Request, make_plan
from ..plugin_utils.plan.settings import flag, names, seconds, text
from ..plugin_utils.release.source import Source, architecture


class ActionModule(Action):
    _requires_connection = False

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "selected": {"type": "list", "elements": "str", "required": True},
        "options": {"type": "raw", "required": True},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        options = args["options"]
        request = Request(
            names(options["servers"]), names(options["agents"]), options["agent_batch"], options["sliced"]
        )
        timeout = seconds(options["timeout"], "k3s_timeout")
        on_nodes = flag(options["download_on_nodes"], "k3s_download_on_nodes")
        places = [text(options[name]) for name in ("release_url", "channel_url", "airgap_dir", "cache_dir")]
        source = Source(places[0], places[1], places[2], places[3], store.folder(), self.controller_environment())

        plan = make_plan(_nodes(args["selected"], request), request, source)
        wanted = {key: text(options[key]) for key in ("kubeconfig", "kubeconfig_merge_into", "cluster_name")}
        if wanted["kubeconfig"] and request.servers:
            for problem in kubeconfig.problems(wanted["kubeconfig"], wanted["kubeconfig_merge_into"]):
                plan.findings.refuse("kubeconfig", [], problem)
        download = not (self.check_mode or on_nodes or plan.findings.checks)
        receivers = _obtain_releases(plan, source, download)
        if plan.findings.checks:
            problems = plan.findings.problems
            return {"failed": True, "msg": refusal(problems), "checks": sorted(plan.findings.checks)}

        progress.begin(plan.waves, {"timeout": timeout, "secrets": sorted(plan.secrets), "ca": plan.cluster.ca})
        rows = report.rows(plan)
        store.put("plan", "finish", {"rows": rows, "access": access.describe(plan), **wanted})
        self._announce(plan, rows)
        busy = sorted({turn.host for wave in plan.waves for turn in wave.turns})
        waves = [listed(turn.host for turn in wave.turns) for wave in plan.waves]
        return {"busy": busy, "receivers": receivers, "waves": waves}

    def controller_environment(self) -> dict[str, str]:
        """Proxies may also be given by the play's `environment`."""
        play: dict[str, Any] = {}
        self._compute_environment_string(play)
        return {**os.environ, **{str(name): str(value) for name, value in play.items()}}

    def _announce(self, plan: Plan, rows: list[dict[str, str]]) -> None:
        for node in plan.cluster.silent:
            if node.selected:
                progress.fail(node.name, 0, node.unreachable or "")
            plan.findings.warn([node], f"{node.unreachable} It is left out of this run.")
        for warning in plan.findings.warnings:
            Display().warning(warning)
        work = [(row["node"], row["role"], row["version"], row["planned"]) for row in rows if row["planned"]]
        if work:
            Display().display(report.table(("NODE", "ROLE", "VERSION", "PLAN"), work))


def _nodes(selected: list[str], request: Request) -> list[Node]:
    loaded = {name: surveys.load(name) for name in dict.fromkeys([*selected, *request.servers, *request.agents])}
    store.clear("survey")
    missing = [name for name in (*selected, *request.servers) if not loaded[name]]
    if missing:
        raise KeelsonError(f"{missing[0]} was not surveyed before the plan. The roles need the linear strategy.")
    return [node for node in loaded.values() if node]


def _obtain_releases(plan: Plan, source: Source, download: bool) -> list[str]:
    """Each release is fetched once. Return the hosts that may lack theirs."""
    store.clear("release")
    groups: dict[Any, list[Node]] = {}
    for node, target in plan.targets.items():
        if node.selected and (node.version != target.version or not node.was_ready):
            groups.setdefault((target.version, node.survey["system"]["machine"]), []).append(node)
    for (version, machine), nodes in groups.items():
        try:
            assets = [asdict(asset) for asset in source.obtain(version, architecture(machine), download=download)]
        except KeelsonError as error:
            plan.findings.refuse("release", nodes, str(error))
            continue
        for node in nodes:
            data_dir = plan.targets[node].effective.get("data_dir")
            store.put("release", node.name, {"assets": assets, "version": str(version), "data_dir": data_dir})
    return sorted(node.name for nodes in groups.values() for node in nodes)

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Surveys one host. It fails only for variables that do not evaluate: the plan reports all other trouble at once."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ...module_utils.errors import KeelsonError, certain
from ...module_utils.node.certs import cert_renewal
from ...module_utils.node.compact import compaction
from ...module_utils.node.features.host import pending_reboot
from ...module_utils.node.features.manifests.drift import look as look_for_drift
from ...module_utils.node.survey import survey as survey_host
from ...module_utils.parse import names, seconds, text
from ...module_utils.wire import Survey
from ...plugin_utils.access import terminal
from ...plugin_utils.config.evaluate import wanted_files
from ...plugin_utils.features import registry as features
from ...plugin_utils.features.manifests import drift
from ...plugin_utils.features.manifests import plan as manifests
from ...plugin_utils.features.manifests.vaulted import private_texts
from ...plugin_utils.inventory import spelling, table
from ...plugin_utils.inventory.evaluation import plain
from ...plugin_utils.inventory.other_tools import tools
from ...plugin_utils.inventory.settings import Settings
from ...plugin_utils.model.fleet import Result
from ...plugin_utils.model.node import Node
from ...plugin_utils.operations import reboot
from ...plugin_utils.planner import compose, drain_survey
from ...plugin_utils.planner import fleet as fleet_rules
from ...plugin_utils.releases.version import channel
from ...plugin_utils.run import spanning
from ...plugin_utils.run.action import Action, connection_trouble
from ...plugin_utils.run.fleet import Fleet
from ...plugin_utils.run.surveys import Surveys
from ...plugin_utils.run.variables import InventoryState


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        # The role of a host outside the run, which is only looked at.
        "outsider": {"type": "str", "choices": ["server", "agent"]},
    }
    # Nothing is under way yet, and every other host waits for the plan.
    LONGEST_SILENCE = 30

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        # They are no arguments, since each host's worker would compile their templates and load Ansible's filters.
        purpose = self.task_vars.get("k3s_common_purpose") or self.task_vars.get("k3s_common_operation", "site")
        args["purpose"] = "site" if args["outsider"] == "agent" else plain(purpose)
        cluster = self.variables.shared
        facts = self.task_vars.get("k3s_common_facts") or {}
        # An operation that changes nothing looks at a cluster that is held too.
        is_held = cluster and spanning.is_held(cluster) and not self.task_vars.get("k3s_common_reads")
        if cluster and not args["outsider"] and (cluster.problem or is_held or facts.get("unreachable")):
            role = "server" if self.host in cluster.roles.servers else "agent"
            node = Node(self.host, role, Settings(servers=cluster.roles.servers))
            if facts.get("unreachable"):
                node.unreachable = connection_trouble(Exception(facts.get("msg")))
            else:
                node.error = "It was left alone."
            Surveys().add(node)
            return {}
        deadline = time.monotonic() + self._patience(args["purpose"])
        while fleet_rules.ailment(node := self._look(args)) and time.monotonic() < deadline:
            terminal.show(f"Waiting for health: {fleet_rules.ailment(node)}")
            time.sleep(5)
        Surveys().add(node)
        return {}

    def _patience(self, purpose: str) -> int:
        """Return how long to wait for a healthy node. Only the check of a stage does, for a cluster just changed."""
        if purpose != "health" or self.check_mode:
            return 0
        changed = Fleet().member(certain(self.variables.shared).name).result is Result.CHANGED
        return seconds(self.variables["k3s_timeout"], "k3s_timeout") if changed else 0

    def _look(self, args: dict[str, Any]) -> Node:
        role, settings = (args["outsider"], Settings()) if args["outsider"] else self._settings(args["purpose"])
        node = Node(self.host, role, None if args["outsider"] else settings, ssh_address=self._ssh_address())
        node.local = self._connection.transport.rpartition(".")[2] == "local"
        try:
            if node.role == "server" and self._has_left_the_play():
                # If it answered now, it would pass for a server that --limit leaves out on purpose.
                raise AnsibleConnectionFailure("It has dropped out of this run, as shown above")
            survey = self._survey(node.role, settings, args["purpose"], None)
            found = replace(node, survey=survey)
            if found.foreign and not found.profile:
                survey = self._survey(node.role, settings, args["purpose"], asdict(compose.assumed_profile(found)))
            if node.role == "server" and args["purpose"] == "site" and manifests.are_wanted(settings.variables):
                survey["contents"]["private"] = private_texts(self.variables.reader.own.raw)
            if survey["profile"] and node.selected and (listed := drift.to_compare(survey["contents"])):
                survey["contents"]["drift"] = self.call(look_for_drift, listed=listed, profile=survey["profile"])
            if args["purpose"] == "certs":
                survey["scan"] = self.call(cert_renewal.look)
            if args["purpose"] == "reboot" and reboot.asks_host(settings.variables):
                survey["pending_reboot"] = self.call(pending_reboot.look)["reason"]
            if args["purpose"] == "compact" and "usage" in survey and survey["profile"]:
                survey["prospect"] = self.call(compaction.look, data_dir=survey["identity"]["data_dir"])
            node.survey = survey
        except AnsibleConnectionFailure as error:
            node.unreachable = connection_trouble(error)
        except KeelsonError as error:
            node.error = str(error)
        return node

    def _settings(self, purpose: str) -> tuple[str, Settings]:
        """Return the host's role, and what its own variables and its cluster's want of it."""
        reader = self.variables.reader
        shared, own = self.variables.shared.given if self.variables.shared else {}, reader.own
        role = reader.role(self.variables["k3s_servers"])
        add_ons = [name for name in table.ADD_ONS if f"{name}_enabled" in shared]
        wanted = table.read_by(f"k3s_{role}", purpose, *add_ons)
        given = own.read(name for name in wanted if table.TABLE[name].scope == "host")
        theirs = reader.other_tools
        unread = spelling.unread(own.raw, own.in_inventory, theirs, InventoryState().unread.find() or [])
        return role, Settings.read({**given, **shared}, role, own.read(tools.of_role(theirs, role)), **unread)

    def _survey(self, role: str, settings: Settings, purpose: str, assumed: dict[str, Any] | None) -> Survey:
        config = settings.config
        named = {
            "data_dir": text(config.get("data-dir")) or None,
            "token_files": [text(config[key]) for key in ("token-file", "agent-token-file") if config.get(key)],
            "files": wanted_files(config),
            "upgrade_to": settings.version if settings.upgrade or not channel(settings.version) else None,
            "disabled": names(config.get("disable")) if purpose in ("site", "status") else None,
            "leaving": purpose in ("remove_node", "reset"),
            "reboot": purpose == "status",
            "sizes": purpose == "status",
            "usage": purpose in ("status", "compact"),
        }
        asked_for = features.survey_options(settings.variables, config) | drain_survey.asked_for(purpose, settings)
        asked_for["objects"] = purpose in ("site", "status")
        before = time.time()
        survey = self.call(survey_host, role=role, named=named, asked_for=asked_for, assumed=assumed)
        clock = survey["system"]["clock"]
        return {**survey, "clock_offset": [clock - time.time(), clock - before]}

    def _has_left_the_play(self) -> bool:
        known = self.task_vars
        return self.host in known["ansible_play_hosts_all"] and self.host not in known["ansible_play_hosts"]

    def _ssh_address(self) -> str:
        connection = self._connection
        for option in ("host", "remote_addr"):
            if connection.has_option(option) and connection.get_option(option):
                return str(connection.get_option(option))
        return self.host

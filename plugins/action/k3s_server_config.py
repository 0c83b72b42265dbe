# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The controller's half of k3s_server_config: read the node, evaluate, and write if the meaning differs."""

from __future__ import annotations

import dataclasses
import re
from typing import Any, ClassVar

from ..module_utils.errors import KeelsonError
from ..module_utils.node import layout
from ..module_utils.node.rollout import config_file
from ..module_utils.wire import Network
from ..module_utils.wording import counted
from ..plugin_utils.config import document
from ..plugin_utils.config.addresses import parse_address
from ..plugin_utils.config.arguments import Context
from ..plugin_utils.config.evaluate import evaluate, wanted_files
from ..plugin_utils.config.host import Host, disown
from ..plugin_utils.config.layers import merge
from ..plugin_utils.config.problems import WAIVABLE, Problem, quote
from ..plugin_utils.config.sources import read_sources
from ..plugin_utils.releases import history
from ..plugin_utils.releases.version import Version
from ..plugin_utils.run.action import Action


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "config": {"type": "raw", "required": True},
        "k3s_version": {"type": "str"},
        "path": {"type": "str", "default": layout.CONFIG},
        "role": {"type": "str", "choices": ["server", "agent"], "default": "server"},
        "hostname": {"type": "str"},
        "addresses": {"type": "list", "elements": "str"},
        "waive": {"type": "list", "elements": "str", "default": []},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        waive = _waivers(args["waive"] or [])
        asked = (args["k3s_version"] or "").strip()
        version = history.rules_version(asked) if asked else None
        config, problems = merge([args["config"]])
        node = self.call(
            config_file.read,
            path=args["path"],
            service=layout.SERVICES[args["role"]],
            files=wanted_files(config),
            ask_version=version is None or any(key.endswith("-arg") for key in config),
        )
        sources = node["sources"]
        disown(node["network"], node["virtual_ip"])
        host = _host(node["network"], args["hostname"], args["addresses"])
        found = evaluate(
            config,
            role=args["role"],
            version=version or _installed(node["version_output"]),
            host=host,
            sources=sources,
            waive=waive,
            mend=True,
            context=Context(read_sources(sources), _reported(node["version_output"])),
        )
        problems += found.problems
        result: dict[str, Any] = {"effective": found.effective, "changed_keys": []}
        own = {str(parse_address(address)) for address in host.addresses}
        warnings = found.warnings + [
            f"node-ip has {address}, which the host lacks. The kubelet and etcd cannot use it until it is added."
            for address in found.effective["node_ips"]
            if address not in own
        ]
        if warnings:
            result["warnings"] = [f"{self.host}: {warning}" for warning in warnings]
        if problems:
            return {**result, **_failure(self.host, sources["path"], problems)}

        same = document.same_meaning(sources["text"], found.config)
        if same and sources["mode"] == document.PRIVATE:
            return result
        if not self.check_mode:
            text = sources["text"] if same else document.render(found.config)
            self.call(config_file.write, path=sources["path"], text=text)
        if self._task.diff:
            result["diff"] = document.file_diff(sources, found.config)
        return {**result, "changed": True, "changed_keys": document.changed_keys(sources["text"], found.config)}


def _waivers(given: list[str]) -> set[str]:
    names = {name.strip().lower().replace("_", "-") for name in given} - {""}
    for name in sorted(names - WAIVABLE):
        raise KeelsonError(f"waive has {quote(name)}, which is not one of {', '.join(sorted(WAIVABLE))}.")
    return names


def _installed(output: str | None) -> Version:
    if output is None:
        return history.NEWEST
    if not (version := _reported(output)):
        raise KeelsonError("The installed k3s did not report its version. Set k3s_version.")
    return version


def _reported(output: str | None) -> Version | None:
    match = re.search(r"\bv\d+\.\d+\.\d+(-rc\d+)?", output or "")
    return Version.parse(match[0]) if match else None


def _host(network: Network, hostname: str | None, addresses: list[str] | None) -> Host:
    host = Host.from_network(network)
    given = tuple(filter(None, (address.strip() for address in addresses or ())))
    for address in given:
        if parse_address(address) is None:
            raise KeelsonError(f"addresses has {quote(address)}, which is not an IP address. Give one with no prefix.")
    return dataclasses.replace(
        host, hostname=(hostname or "").strip() or host.hostname, default_addresses=given or host.default_addresses
    )


def _failure(host: str, path: str, problems: list[Problem]) -> dict[str, Any]:
    lines = [f"The k3s configuration of {host} has {counted(len(problems), 'problem')}. {path} was not changed."]
    lines += [
        f"- {item.message}" + (f" (To allow it, waive {item.check}.)" if item.waivable else "") for item in problems
    ]
    return {"failed": True, "msg": "\n".join(lines), "problems": [dataclasses.asdict(item) for item in problems]}

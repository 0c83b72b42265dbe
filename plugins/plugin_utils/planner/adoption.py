# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Taking over a node that another tool set up, without losing a setting that it runs with."""

from __future__ import annotations

import posixpath
from dataclasses import asdict
from typing import Any

from ...module_utils.node.facts import foreign
from ...module_utils.node.layout import CONFIG, CONFIG_DIR
from ...module_utils.wording import closest
from ..config.document import render, secrets
from ..config.options import OPTIONS
from ..config.problems import safe_key
from ..config.sources import file_flags, read_sources, split_arguments
from ..config.yaml_text import UnreadableError
from ..inventory.endpoint import Endpoint
from ..model.calls import call
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.steps import Step
from ..model.target import Target
from . import self_report

# The plan works these out itself, from the cluster.
DERIVED = ("config", "token", "token-file", "cluster-secret", "cluster-init", "cluster-reset")
# The plan decides by these, so it must see them in the configuration even if a drop-in sets them.
_STRUCTURAL = (
    "agent-token", "agent-token-file", "bind-address", "datastore-endpoint", "disable-agent", "disable-apiserver",
    "disable-etcd", "secrets-encryption", "with-node-id",
)  # fmt: skip
_AGENT_TOKEN = {"agent-token", "agent-token-file"}
_OPTION_VARIABLES = frozenset(option.env for option in OPTIONS.values() if option.env)
# These would beat our file, and may be set where our unit reads too, as in /etc/default.
_DISARMED = {"K3S_CONFIG_FILE": CONFIG, "K3S_TOKEN_FILE": "", "K3S_AGENT_TOKEN_FILE": ""}


def carry_over(cluster: Cluster, findings: Findings) -> None:
    """Keep what each node ran with at its adoption beneath the inventory's settings, while k3s_keep_adopted is on."""
    servers = server_addresses(cluster) if any(node.foreign for node in cluster.selected) else set()
    for node in cluster.selected:
        carried = node.record.get("adopted")
        if node.foreign and carried is None:
            carried = _to_carry(node, servers, findings)
            self_report.check(node, cluster, DERIVED, findings)
        if not carried:
            continue
        lacking = _lacking(node, carried)
        names = ", ".join(sorted(lacking))
        if not node.wanted.keep_adopted:
            if lacking:
                findings.warn([node], f"k3s_keep_adopted is off, so these settings are dropped: {names}.")
            node.steps.append(Step("ready", "forget adopted settings", call(foreign.forget)))
            continue
        if node.foreign and lacking:
            findings.warn(
                [node],
                f"Runs with settings that the inventory lacks, which are kept: {names}. "
                "keelson.k3s.export writes them as inventory variables.",
            )
        node.carried = carried
        if "server" in lacking:
            node.wanted.endpoint = Endpoint.parse(lacking.pop("server"), "server")
        node.wanted.config = {**lacking, **node.wanted.config}


def running_settings(node: Node) -> dict[str, Any]:
    """Return what config.yaml must hold for the node to run as now. Drop-ins beside it stay, and are not repeated."""
    sources = node.survey["sources"]
    running = read_sources({**sources, "drop_ins": {}} if sources["path"] == CONFIG else sources, node.version)
    running.update({key: node.on_disk[key] for key in _STRUCTURAL if key in node.on_disk})
    return {key: value for key, value in running.items() if self_report.is_read(node, key) and key not in DERIVED}


def server_addresses(cluster: Cluster) -> set[str]:
    """Return the servers' own addresses.

    A virtual IP is on one server's interface too, but is no address of its Node.
    """
    found = {address for entry in cluster.registered.values() if entry["server"] for address in entry["addresses"]}
    for node in cluster.servers:
        found.update(node.on_disk.get("node-ip") or node.host.default_addresses)
    return found


def _lacking(node: Node, settings: dict[str, Any]) -> dict[str, Any]:
    given = set(node.wanted.config) | ({"server"} if node.wanted.endpoint else set())
    given |= _AGENT_TOKEN if given & _AGENT_TOKEN else set()
    return {key: value for key, value in settings.items() if key not in given}


def _to_carry(node: Node, servers: set[str], findings: Findings) -> dict[str, Any]:
    _check_read(node, findings)
    own = running_settings(node)
    # A balancer is worth keeping; a server's own address is chosen afresh, so that it can be removed one day.
    if "server" in own and (node.role == "server" or Endpoint.parse(own["server"], "server").host in servers):
        del own["server"]
    # The survey reads only the files that the inventory names, but k3s has noted what this one held.
    if "agent-token-file" in own and node.identity["agent_password"]:
        del own["agent-token-file"]
        own["agent-token"] = node.identity["agent_password"]
    return _lacking(node, own)


def _check_read(node: Node, findings: Findings) -> None:
    sources = node.survey["sources"]
    flags, passed_over = split_arguments(sources["arguments"], node.version)
    named = {each.key for each in flags}
    moved = {sources["path"]: sources["text"] or "", **({} if sources["path"] == CONFIG else sources["drop_ins"])}
    for path, text in moved.items():
        try:
            named.update(file_flags(text))
        except UnreadableError as error:
            findings.refuse("adoption", [node], f"{path} {error}, so its settings cannot be kept. Mend it.")
    for key in sorted(named - set(node.on_disk) - set(node.wanted.config) - set(DERIVED)):
        findings.refuse("unread-setting", [node], _unread(key))
    idle = {key for key in named & set(node.on_disk) if not self_report.is_read(node, key)}
    idle |= {safe_key(word.lstrip("-").partition("=")[0]) for word in passed_over if word.startswith("--")} - {"..."}
    if wakened := sorted(idle & set(node.wanted.config)):
        findings.warn([node], f"Its k3s has passed over {', '.join(wakened)} so far, which will now take effect.")
    if idle := idle - set(wakened):
        findings.warn(
            [node],
            f"Is set up with {', '.join(sorted(idle))}, which its k3s {node.role} does not read, and which is dropped. "
            "A flag may stand behind a stray word, or a key be for another role or version.",
        )


def _unread(key: str) -> str:
    start = f"Is set up with {safe_key(key)}, which"
    if key in OPTIONS:
        return (
            f"{start} is empty or not valid, and would be dropped. Set it in the inventory, or remove it from the host."
        )
    guess = closest(key, OPTIONS)
    advice = f"Did you mean {guess}? Set that in the inventory, and remove this one" if guess else "Remove it"
    return f"{start} is not a key that k3s knows, and would be dropped. {advice} from the host."


def plan_takeover(target: Target, findings: Findings) -> None:
    node = target.node
    if not node.foreign:
        return
    _report_changes(target, node.foreign, findings)
    environment = node.survey["sources"]["environment"]
    adopt = call(
        foreign.adopt,
        profile=asdict(node.profile) if node.profile else {},
        foreign=node.foreign or {},
        settings=node.carried,
        config=render(target.config),
        environment={
            name: _DISARMED.get(name, value)
            for name, value in environment.items()
            if name in _DISARMED or name not in _OPTION_VARIABLES
        },
        private_files=_private_files(node),
        superseded=_superseded(node),
        service_options=str(node.wanted.variables.get("k3s_service_options") or ""),
    )
    node.steps.append(Step("rollout", f"move its settings to {CONFIG}", adopt))


def _report_changes(target: Target, service: dict[str, Any], findings: Findings) -> None:
    node = target.node
    replaced = sorted(
        key
        for key, value in running_settings(node).items()
        if key != "server" and _unordered(target.config.get(key, value)) != _unordered(value)
    )
    if replaced:
        findings.warn([node], f"The inventory changes these running settings: {', '.join(replaced)}.")
    if service["directives"]:
        names = ", ".join(service["directives"])
        findings.warn([node], f"{service['path']} has its own {names}. The new unit keeps them in a drop-in.")
    if service["shadowed"] and "adopted" not in node.record:
        findings.refuse(
            "adoption",
            [node],
            f"Runs {service['binary']}, but has another k3s at {node.survey['host']['bin_dir']}/k3s, which the "
            "new service would start. Remove that one.",
        )


def _unordered(value: Any) -> Any:
    return set(value) if isinstance(value, list) else value


def _private_files(node: Node) -> list[str]:
    sources = node.survey["sources"]
    texts = {sources["path"]: sources["text"], **sources["drop_ins"]}
    return [
        *(node.on_disk[key] for key in ("token-file", "agent-token-file") if key in node.on_disk),
        *(path for path, text in texts.items() if secrets(read_sources({"text": text}))),
        *(f"{node.identity['data_dir']}/server/{name}" for name in ("token", "node-token", "agent-token")),
        f"{CONFIG_DIR}/cluster-token",  # PyratLabs' role writes it on the first server too, where no setting names it
    ]


def _superseded(node: Node) -> list[str]:
    """Return k3s-ansible's copies of extra_manifests, which k3s would apply over ours at each start."""
    paths = node.wanted.translation.variables.get("k3s_manifests")
    if node.role != "server" or not isinstance(paths, list) or paths != node.wanted.variables["k3s_manifests"]:
        return []
    files = [path for path in paths if isinstance(path, str) and path.endswith((".yaml", ".yml", ".json"))]
    return [f"{node.identity['data_dir']}/server/manifests/{posixpath.basename(path)}" for path in files]

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_service_environment and k3s_service_options: more for the service than k3s's own keys can say."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.host import service_settings
from ....module_utils.node.features.host.machine import MARK
from ....module_utils.parse import text
from ....module_utils.wording import closest, diff
from ...config.problems import safe_key
from ...inventory.other_tools.translation import OPTION_VARIABLES, PROXY_NAMES
from ...model.calls import call
from .job import Job, lines
from .options import structure

_ENVIRONMENT, _OPTIONS = "k3s_service_environment", "k3s_service_options"
_ONE_LINE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f]{0,4096}")
# systemd.unit(5). Any other directive belongs in [Service].
_OF_THE_UNIT = re.compile(
    r"Description|Documentation|Wants|Requires|Requisite|BindsTo|PartOf|Upholds|Conflicts|Before|After|On(Failure|Success)"
    r"|(Requires|Wants)MountsFor|DefaultDependencies|IgnoreOnIsolate|StopWhenUnneeded|RefuseManual(Start|Stop)"
    r"|(StartLimit|Condition|Assert|Job)\w+|(Failure|Success)Action(ExitStatus)?|On(Failure|Success)JobMode"
    r"|Propagates(Reload|Stop)To|(Reload|Stop)PropagatedFrom|JoinsNamespaceOf|AllowIsolate|CollectMode|SourcePath"
)
_RESERVED = {
    "ExecStart": "Put k3s's flags in k3s_config",
    "Environment": f"Use {_ENVIRONMENT}",
    "KillMode": "Containers must outlive a restart of k3s. Remove it",
    "Type": "The wait for k3s depends on it. Remove it",
}


def plan_environment(job: Job) -> None:
    """Write the variables to our block of the service's environment file. Any value may be a secret."""
    node = job.node
    wanted, present = environment(node.wanted.variables.get(_ENVIRONMENT)), job.found["service"][node.role]["variables"]
    if _ENVIRONMENT in node.wanted.origins and not present:
        # The other tool has written these itself, or the user has chosen to go without them.
        running = node.survey["sources"]["environment"]
        if "service-environment" in node.wanted.waive or (not node.foreign and wanted.items() <= running.items()):
            return
    if wanted != present:
        init = job.found["system"]["init"]
        before = [f"{name}=(hidden)" for name in present]
        after = [
            f"{name}=(hidden{', changed' * (present.get(name, value) != value)})" for name, value in wanted.items()
        ]
        shown = diff(service_settings.environment_path(node.role, init), lines(before), lines(after))
        write = call(service_settings.write_environment, role=node.role, init=init, variables=wanted)
        job.ask("rollout", "service environment", write, restart=True, diff=shown)


def plan_options(job: Job) -> None:
    node = job.node
    wanted, present = drop_in(node.wanted.variables.get(_OPTIONS)), job.found["service"][node.role]["drop_in"]
    if wanted and job.found["system"]["init"] != "systemd":
        raise KeelsonError(f"{_OPTIONS} holds systemd's directives, but this host runs OpenRC. Use /etc/conf.d there.")
    if known := job.found.get("directives"):
        _check_known(job, known)
    if wanted != present:
        shown = diff(service_settings.drop_in_path(node.role), _without_commands(present), _without_commands(wanted))
        write = call(service_settings.write_drop_in, role=node.role, text=wanted)
        job.ask("rollout", "service options", write, restart=True, diff=shown)


def _check_known(job: Job, known: dict[str, list[str]]) -> None:
    """Refuse the directives that the host's systemd does not know, since it would start k3s without them."""
    for name, _ in _directives(job.node.wanted.variables.get(_OPTIONS)):
        if name not in known.get(_section(name), [name]):
            others = [each for names in known.values() for each in names if each != name]
            close = closest(name, others, 0.8)
            way_out = f"Did you mean {close}?" if close else "Remove it."
            job.refuse("unknown-directive", f"{_OPTIONS} has {name}, which its systemd would ignore. {way_out}")


def _section(directive: str) -> str:
    return "Unit" if _OF_THE_UNIT.fullmatch(directive) else "Service"


def environment(value: Any) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, given in _pairs(value, _ENVIRONMENT):
        if not re.fullmatch(r"[A-Za-z_]\w{0,200}", name, re.ASCII):
            raise KeelsonError(f"{_ENVIRONMENT} has {safe_key(name)}, which is no name of a variable. Correct it.")
        if name in OPTION_VARIABLES or name.upper() in PROXY_NAMES:
            instead = f"{OPTION_VARIABLES[name]} in k3s_config" if name in OPTION_VARIABLES else "k3s_proxy"
            raise KeelsonError(f"{_ENVIRONMENT} has {name}, which the plan must know of. Set {instead} instead.")
        line = _line(given, f"{name} in {_ENVIRONMENT}", ("false", "true"))
        if found.setdefault(name, line) != line:
            raise KeelsonError(f"{_ENVIRONMENT} gives {name} two values. Keep one.")
    return dict(sorted(found.items()))


def drop_in(value: Any) -> str | None:
    """Return the text of the drop-in, or None if there is to be none. A list repeats its directive."""
    sections: dict[str, list[str]] = {"Unit": [], "Service": []}
    for name, given in sorted(_directives(value), key=lambda pair: pair[0]):
        if not re.fullmatch(r"[A-Z][A-Za-z0-9]{1,60}", name):
            raise KeelsonError(f"{_OPTIONS} has {safe_key(name)}, which is no directive. Spell it like MemoryMax.")
        if name in _RESERVED:
            raise KeelsonError(f"{_OPTIONS} has {name}, which the collection sets. {_RESERVED[name]}.")
        for item in given if isinstance(given, list) else [given]:
            if name.endswith(("UMask", "Mode")) and isinstance(item, int) and not isinstance(item, bool):
                raise KeelsonError(f"{name} in {_OPTIONS} is a number, and YAML turns 0077 into 63. Put it in quotes.")
            line = _line(item, f"{name} in {_OPTIONS}", ("no", "yes")).strip()
            if line.endswith("\\"):
                raise KeelsonError(f"{name} in {_OPTIONS} ends in a backslash, which would join two lines. Remove it.")
            sections[_section(name)].append(f"{name}={line}")
    body = [line for section, found in sections.items() if found for line in (f"[{section}]", *found)]
    return lines([MARK, *body]) if body else None


def _directives(value: Any) -> list[tuple[str, Any]]:
    """Return the directives as pairs. They may also be given under their section's name."""
    pairs = _pairs(value, _OPTIONS)
    nested = (_pairs(given, _OPTIONS) if name in ("Unit", "Service") else [(name, given)] for name, given in pairs)
    return [pair for each in nested for pair in each]


def _pairs(value: Any, variable: str) -> list[tuple[str, Any]]:
    """Read a mapping, or NAME=value in a list or in lines."""
    if not re.match(r"\[(Unit|Service)\]", text(value)):
        value = structure(value, variable)
    if isinstance(value, dict):
        return [(text(name), given) for name, given in value.items()]
    entries = map(text, value if isinstance(value, list) else text(value).splitlines())
    found = [re.split(r"\s*=\s*", each, maxsplit=1) for each in entries if not re.match(r"$|[#;]|\[\w+\]$", each)]
    if any(len(pair) != 2 for pair in found):
        raise KeelsonError(f"{variable} has an entry without `=`. Write a mapping, or each entry as NAME=value.")
    return [(name, re.sub(r"""^(["'])([^"']*)\1$""", r"\2", given)) for name, given in found]


def _line(value: Any, place: str, booleans: tuple[str, str]) -> str:
    if isinstance(value, float):
        raise KeelsonError(f"{place} is a decimal number, and YAML turns 1.10 into 1.1. Put it in quotes.")
    line = booleans[value] if isinstance(value, bool) else "" if value is None else str(value).rstrip("\r\n")
    if isinstance(value, (dict, list)) or not _ONE_LINE.fullmatch(line):
        raise KeelsonError(f"{place} must be one line of text, of at most 4096 characters.")
    return line


def _without_commands(unit: str | None) -> str:
    """Return the unit with its commands and credentials hidden, since they may hold a secret."""
    return re.sub(r"(?m)^(Exec\w+|SetCredential\w*)=.+", r"\1=(hidden)", unit or "")

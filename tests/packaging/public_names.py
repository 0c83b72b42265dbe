"""Every name that a user's playbook may rely on, one a line. `make release` records the new ones."""

from functools import cache

from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import TABLE
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import WAIVABLE

from tests.docs import sources
from tests.docs.roles import RESULTS
from tests.lab.base import CHECKOUT
from tests.packaging import releases
from tests.packaging.playbooks import PLAYBOOKS


def _describe(prefix, entries):
    for name, entry in entries.items():
        for alias in (name, *entry.get("aliases", [])):
            yield f"{prefix}{alias} is {entry.get('type', 'str')}"
            if not entry.get("required") and " returns " not in prefix:
                yield f"{prefix}{alias} defaults to {entry.get('default')!r}"
            yield from (f"{prefix}{alias} may be {choice!r}" for choice in entry.get("choices", []))
        inner = entry.get("suboptions") or entry.get("options") or entry.get("contains") or {}
        yield from _describe(f"{prefix}{name}.", inner)


def _of_role(prefix, entries):
    """A role's spec only documents: `raw` takes all that `str` took, and a default that it left out was still there."""
    yield from _describe(prefix, entries)
    for name, entry in entries.items():
        earlier = [f"{prefix}{name} defaults to None", *[f"{prefix}{name} is str"] * (entry["type"] == "raw")]
        yield from released().intersection(earlier)


def _required(prefix, entries):
    """As one line, so that an option that is added, and required, shows too."""
    yield f"{prefix}requires {sorted(name for name, entry in entries.items() if entry.get('required'))}"
    for name, entry in entries.items():
        if inner := entry.get("suboptions") or entry.get("options"):
            yield from _required(f"{prefix}{name} ", inner)


def current():
    names = {f"playbook {path.stem}" for path in PLAYBOOKS}
    names |= {f"variable {name}" for name in TABLE}
    names |= {f"callback {path.stem}" for path in CHECKOUT.glob("plugins/callback/[!_]*.py")}
    names |= {f"waiver {name}" for name in WAIVABLE}
    for module in sources.MODULES:
        spec = sources.module(module)
        names.update(_describe(f"module {module} option ", spec["options"]))
        names.update(_describe(f"module {module} returns ", spec["returns"]))
        names.update(_required(f"module {module} ", spec["options"]))
    for role in sources.ROLES:
        names.update(_of_role(f"role {role} variable ", sources.role(role)["options"]))
        names.update(_required(f"role {role} ", sources.role(role)["options"]))
        names.update(f"role {role} leaves {role}_result.{key}" for key in RESULTS[role])
    return names


@cache
def released():
    return releases.names()

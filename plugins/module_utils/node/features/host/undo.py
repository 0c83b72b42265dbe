# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What an uninstall takes back. Packages, the boot file and the running kernel's values stay."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from . import firewalld, kernel, ufw
from .machine import HERE, Machine


def steps(machine: Machine = HERE) -> dict[str, Callable[[], object]]:
    """Return the steps that undo our changes to the host, keyed by what each one removes."""
    files = filter(machine.exists, (kernel.MODULES_FILE, kernel.SYSCTLS_FILE))
    found: dict[str, Callable[[], object]] = {path: partial(machine.write, path, None) for path in files}
    if rules := ufw.own_rules(machine):
        found[f"ufw rules ({len(rules)})"] = partial(ufw.change, [], rules, machine)
    if entries := firewalld.own_rules(machine):
        found[f"firewalld rules ({len(entries)})"] = partial(firewalld.change, [], entries, [], machine)
    return found

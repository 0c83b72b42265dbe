# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What Cilium leaves on a host when its agent is killed, besides its iptables rules.

Its BPF programs stay on the host's own interfaces, and drop every packet once their maps are gone. So they go first.
"""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Callable
from functools import partial

from ..commands import run
from . import removal

RUN_DIR = "/run/cilium"
_BPF = "/sys/fs/bpf"
_CNI_DIR = "/etc/cni/net.d"
_SET_ASIDE = ".cilium_bak"
# Not lxcbr0, which is LXC's.
_LINK = re.compile(r"cilium_\w+|lxc_health|lxc[0-9a-f]{12}")
_FILTER = re.compile(r"^filter .*?\bpref (\d+) bpf .*\bhandle \S+ (?:cil_|cilium|bpf_(?:netdev|network|host))", re.M)
# The tables by which it routes to its proxy and into IPsec. It also moves the rule for `local`, which must stay.
_RULE = re.compile(r"^(\d+):\s+from all fwmark (0x[2ade]00/0xf00) lookup (200|2004|2005)\b", re.M)

Work = dict[str, Callable[[], object]]


def steps(tools: dict[str, str]) -> Work:
    """Return the work in its order, by what it removes. `tools` is the environment in which `ip` and `tc` are found."""
    if not os.path.isdir(RUN_DIR) and not os.path.exists("/sys/class/net/cilium_host"):
        return {}
    work: Work = {}
    # From Linux 6.6, or 5.7 for sockets and XDP, a program is attached for as long as its link's file is there.
    if pins := glob.glob(f"{_BPF}/cilium/**/links/*", recursive=True):
        work["Cilium's BPF links"] = partial(_remove, pins)
    programs = _programs(tools)
    work.update(programs or {})
    maps = glob.glob(f"{_BPF}/cilium") + glob.glob(f"{_BPF}/tc/globals/cilium_*")
    if maps and programs is not None:
        work["Cilium's BPF maps"] = partial(_remove, maps)
    for family in ("-4", "-6"):
        for priority, mark, table in _RULE.findall(run("ip", family, "rule", check=False, env=tools).stdout):
            rule = ("pref", priority, "fwmark", mark, "lookup", table)
            work[f"IPv{family[1]} rule {' '.join(rule)}"] = partial(_remove_rule, family, rule, tools)
    return work


def links() -> list[str]:
    names = sorted(os.listdir("/sys/class/net"))
    return [name for name in names if _LINK.fullmatch(name)]


def files() -> Work:
    """Return the steps that remove Cilium's files. Its run folder shows that it was here, and so goes last."""
    work: Work = {}
    if not os.path.isdir(RUN_DIR):
        return work
    for path in (*glob.glob(f"{_CNI_DIR}/[0-9][0-9]-cilium*.conf*"), *glob.glob("/opt/cni/bin/cilium-cni")):
        work[path] = partial(_remove, [path])
    for path in glob.glob(f"{_CNI_DIR}/*{_SET_ASIDE}"):
        if path not in work:
            work[f"the ending of {path}"] = partial(os.rename, path, path.removesuffix(_SET_ASIDE))
    return {**work, RUN_DIR: _remove_run_dir}


def _programs(tools: dict[str, str]) -> Work | None:
    """Return the steps that remove Cilium's `tc` filters and XDP programs, or None if they cannot be listed."""
    listing = run("ip", "-json", "link", check=False, env=tools)
    if listing.returncode:
        return None
    work: Work = {}
    for link in (each for each in json.loads(listing.stdout) if not _LINK.fullmatch(each["ifname"])):
        name = link["ifname"]
        for direction in ("ingress", "egress"):
            shown = run("tc", "filter", "show", "dev", name, direction, check=False, env=tools)
            if shown.returncode == 127:
                return None
            for priority in _FILTER.findall(shown.stdout):
                delete = ("tc", "filter", "delete", "dev", name, direction, "pref", priority)
                work[f"Cilium's {direction} filter {priority} on {name}"] = partial(_detach, name, delete, tools)
        if link.get("xdp", {}).get("prog", {}).get("name", "").startswith("cil_"):
            off = ("ip", "link", "set", "dev", name, "xdpgeneric" if link["xdp"].get("mode") == 2 else "xdp", "off")
            work[f"Cilium's XDP program on {name}"] = partial(_detach, name, off, tools)
    return work


def _detach(link: str, command: tuple[str, ...], tools: dict[str, str]) -> None:
    if os.path.exists(f"/sys/class/net/{link}"):
        run(*command, env=tools)


def _remove_rule(family: str, rule: tuple[str, ...], tools: dict[str, str]) -> None:
    run("ip", family, "route", "flush", "table", rule[-1], check=False, env=tools)  # the table may be empty
    run("ip", family, "rule", "delete", *rule, env=tools)


def _remove(paths: list[str]) -> None:
    mounts = set(removal.mount_points())
    for path in paths:
        removal.remove_tree(path, mounts)


def _remove_run_dir() -> None:
    """Remove Cilium's run folder, after unmounting the host's whole tree of cgroups from it."""
    removal.unmount((f"{os.path.realpath(RUN_DIR)}/",))
    _remove([RUN_DIR])

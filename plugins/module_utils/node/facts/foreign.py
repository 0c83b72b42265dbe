# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A k3s service that another tool set up: finding it, and putting ours in its place."""

from __future__ import annotations

import contextlib
import filecmp
import glob
import itertools
import os
import re
import shutil
from typing import Any

from ...files import read_text, remove_file, write_file
from ...replies import Reply
from .. import bin_dir, record
from ..features.host.service_settings import quoted
from ..init_system import init, systemd
from ..init_system.unit import MARK, render
from ..layout import CONFIG, CONFIG_DIR, RECORD, SERVICES, unit_path
from . import config_sources

ORIGINALS = f"{CONFIG_DIR}/before-adoption"
_GAP = r"[\s\\\"']+"
# k3s's own flags may stand before the role, as PyratLabs' role puts --debug.
_COMMAND = re.compile(
    rf"^(?:ExecStart=|command=\")[^#\n]*?(/\S*k3s[^\s\"']*){_GAP}(?:command_args={_GAP})?"
    rf"(?:(?:--debug(?:=\w+)?|(?:--data-dir|-d)(?:=|{_GAP})[^\s\"']+){_GAP})*(server|agent)\b",
    re.M,
)
# What is moved to our files, or done by our unit in other words.
_COVERED = re.compile(
    r"(Description|Documentation|Type|KillMode|Environment|EnvironmentFile|ExecStart)=.*"
    r"|(After|Wants)=network(-online)?\.target|ExecStartPre=.*(modprobe (br_netfilter|overlay)|nm-cloud-setup.*)"
)


def services(root: str = "") -> list[dict[str, Any]]:
    """Return every k3s service on the host, ours too, whatever its name."""
    found: dict[str, dict[str, Any]] = {}
    patterns = [f"{folder}/k3s*.service" for folder in config_sources.UNIT_DIRS] + ["/etc/init.d/k3s*"]
    for path in (path for pattern in patterns for path in _glob(root, pattern)):
        text = (read_text(root + path) or "") if os.path.isfile(root + path) else ""
        name = os.path.basename(path).removesuffix(".service")
        if command := _COMMAND.search(text):
            entry = {"name": name, "path": path, "binary": command[1], "role": command[2], "ours": MARK in text}
            found.setdefault(name, entry)
    return list(found.values())


def find(role: str, root: str = "") -> dict[str, Any] | None:
    """Return another tool's service for the role, with the `directives` that our unit lacks.

    It is `shadowed` if another k3s than its own is where ours goes.
    """
    found = next((each for each in services(root) if each["role"] == role and not each["ours"]), None)
    if not found:
        return None
    own = _own_directives(root + found["path"], role) if found["path"].endswith(".service") else []
    binaries = root + found["binary"], root + bin_dir.binary()
    return {
        **found,
        "shadowed": all(map(os.path.exists, binaries)) and not filecmp.cmp(*binaries),
        # Only their names, since a value may be a secret.
        "directives": sorted({name for _, name, _ in own}),
    }


def _own_directives(path: str, role: str) -> list[tuple[str, str, str]]:
    """Return the section, name and value of each directive that our unit lacks, in their order."""
    ours = render(role).splitlines()
    return [
        (section, name, value)
        for section, name, value in config_sources.directives(read_text(path) or "")
        if section != "[Install]" and f"{name}={value}" not in ours and not _COVERED.fullmatch(f"{name}={value}")
    ]


def _keep_directives(foreign: dict[str, Any], role: str, given: str, root: str) -> None:
    """Write the old unit's own directives to a drop-in, which sorts first so that the others still override them."""
    own = _own_directives(root + foreign["path"], role) if foreign["directives"] else []
    kept = [each for each in own if not (each[1] in given and each[2] in given)]
    sections = itertools.groupby(kept, key=lambda each: each[0])
    if text := "".join(f"{section}\n" + "".join(f"{n}={v}\n" for _, n, v in its) for section, its in sections):
        header = f"# From {foreign['path']}, kept by keelson.k3s. It is yours to edit.\n"
        write_file(f"{root}{unit_path(role)}.d/00-adopted.conf", header + text)


def sources(role: str, foreign: dict[str, Any] | None) -> dict[str, Any]:
    """Return the sources of k3s's settings, from the file that another tool's service names if there is one."""
    found = config_sources.collect(CONFIG, foreign["name"] if foreign else SERVICES[role])
    named = re.search(r"(?:^|\0)--?(?:config|c)[=\0]([^\0]+)", "\0".join(found["arguments"]))
    path = found["environment"].get("K3S_CONFIG_FILE") or (named[1] if named else CONFIG)
    return config_sources.collect(path, foreign["name"]) if foreign and path != CONFIG else found


def adopt(
    profile: dict[str, Any],
    foreign: dict[str, Any],
    settings: dict[str, Any],
    config: str,
    environment: dict[str, str],
    private_files: list[str],
    superseded: list[str],
    service_options: str = "",
    root: str = "",
) -> Reply:
    """Move every setting to our files; k3s runs on untouched. In this order, a start at any moment loses none.

    `service_options` is k3s_service_options as text. A directive that it has too is left to it.
    """
    role, name = profile["role"], foreign["name"]
    old = sources(role, foreign)
    drop_ins = _glob(root, f"/etc/systemd/system/{name}.service.d/*.conf")
    for path in (foreign["path"], old["path"], CONFIG, _environment_path(role, name), *drop_ins, *superseded):
        _keep(path, root)
    started = {"profile": profile, "sources": old, "unit": None, "binary": None, "replaces": ""}
    record.update(root + RECORD, adopted=settings, started=started)
    shared = [f"/etc/{folder}/{name}" for folder in ("default", "sysconfig", "conf.d")]
    for path in (*private_files, *(path for path in shared if "TOKEN" in (read_text(root + path) or ""))):
        with contextlib.suppress(FileNotFoundError):
            os.chmod(root + path, 0o600)
    for path in superseded:
        remove_file(root + path)
    ours = root + bin_dir.binary()
    if not os.path.exists(ours):
        os.makedirs(os.path.dirname(ours), mode=0o755, exist_ok=True)
        shutil.copy2(root + foreign["binary"], f"{ours}.adopted")
        os.replace(f"{ours}.adopted", ours)
    _link_tools(ours, root)
    write_file(root + CONFIG, config)
    lines = [f"{variable}={quoted(value)}\n" for variable, value in environment.items()]
    write_file(root + init.environment_path(role), "".join(lines))
    for path in drop_ins:
        # Our unit's command line must hold; the rest of a drop-in still applies.
        text = re.sub(r"(?m)^[ \t]*ExecStart[ \t]*=(?:.*\\\r?\n)*.*\n?", "", read_text(root + path) or "")
        write_file(root + path.replace(f"/{name}.service.d/", f"/{SERVICES[role]}.service.d/"), text)
    _keep_directives(foreign, role, service_options, root)
    init.install(role)
    return {}


def retire(foreign: dict[str, Any], role: str, root: str = "") -> None:
    """Remove a service of another name than ours, just before ours starts. Its containers run on."""
    name = foreign["name"]
    if name != SERVICES[role]:
        init.disable(role, name)
        systemd.stop(role, name)
        # The unit first: while it is there, the next run reads its settings again, and must find them all.
        remove_file(root + foreign["path"])
        remove_file(root + _environment_path(role, name))
        shutil.rmtree(f"{root}/etc/systemd/system/{name}.service.d", ignore_errors=True)


def forget() -> Reply:
    record.update(adopted={})
    return {}


def _link_tools(binary: str, root: str) -> None:
    """Point kubectl and its kin at our binary. PyratLabs' role links them to a file that upgrades leave behind."""
    for link in (root + each for each in bin_dir.tool_links()):
        target = os.path.relpath(binary, os.path.dirname(link))
        is_ours = os.path.islink(link) and os.path.basename(os.readlink(link)) == target
        if not is_ours and os.path.exists(link) and os.path.samefile(link, binary):
            remove_file(link)  # were the run to end here, the start of k3s would make the link
            os.symlink(target, link)


def _glob(root: str, pattern: str) -> list[str]:
    return sorted(path.removeprefix(root) for path in glob.glob(glob.escape(root) + pattern))


def _environment_path(role: str, name: str) -> str:
    folder, file = os.path.split(init.environment_path(role))
    return f"{folder}/{file.replace(SERVICES[role], name)}"


def _keep(path: str, root: str) -> None:
    copy, text = f"{root}{ORIGINALS}/{path.strip('/').replace('/', '-')}", read_text(root + path)
    if text is not None and not os.path.exists(copy):
        write_file(copy, text)

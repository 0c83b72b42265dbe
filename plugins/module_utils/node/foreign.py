"""A k3s service that another tool set up: finding it, and putting ours in its place."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
from typing import Any

from . import config_sources, init, record, systemd
from .files import read_text, remove_file, write_file
from .layout import BINARY, CONFIG, CONFIG_DIR, SERVICES
from .unit import MARK

ORIGINALS = f"{CONFIG_DIR}/before-adoption"
_COMMAND = re.compile(
    r"^(?:ExecStart=|command=\")[^#\n]*?(/\S*k3s[^\s\"']*)[\s\\\"']+(?:command_args=\")?'?(server|agent)\b", re.M
)


def services(root: str = "") -> list[dict[str, Any]]:
    """Every k3s service on the host, ours too, whatever its name."""
    found: dict[str, dict[str, Any]] = {}
    patterns = [f"{folder}/k3s*.service" for folder in config_sources.UNIT_DIRS] + ["/etc/init.d/k3s*"]
    for path in (path for pattern in patterns for path in sorted(glob.glob(root + pattern))):
        text = (read_text(path) or "") if os.path.isfile(path) else ""
        name = os.path.basename(path).removesuffix(".service")
        if command := _COMMAND.search(text):
            entry = {"name": name, "path": path, "binary": command[1], "role": command[2], "ours": MARK in text}
            found.setdefault(name, entry)
    return list(found.values())


def find(role: str) -> dict[str, Any] | None:
    return next((each for each in services() if each["role"] == role and not each["ours"]), None)


def sources(role: str, foreign: dict[str, Any] | None) -> dict[str, Any]:
    """Another tool may have told k3s to read another file."""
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
) -> dict[str, Any]:
    """Move every setting to our files; k3s runs on untouched. In this order, a start at any moment loses none."""
    role = profile["role"]
    old = sources(role, foreign)
    drop_ins = glob.glob(f"/etc/systemd/system/{foreign['name']}.service.d/*.conf")
    old_environment = init.environment_path(role).replace(SERVICES[role], foreign["name"])
    for path in (foreign["path"], old["path"], old_environment, *drop_ins):
        _keep(path)
    record.update(
        adopted=settings, started={"profile": profile, "sources": old, "unit": None, "binary": None, "replaces": ""}
    )
    for path in private_files:
        with contextlib.suppress(FileNotFoundError):
            os.chmod(path, 0o600)
    if not os.path.exists(BINARY):
        shutil.copy2(foreign["binary"], f"{BINARY}.adopted")
        os.replace(f"{BINARY}.adopted", BINARY)
    write_file(CONFIG, config)
    write_file(
        init.environment_path(role), "".join(f"{name}={_quoted(value)}\n" for name, value in environment.items())
    )
    for path in drop_ins:
        # Our unit's command line must hold; the rest of a drop-in still applies.
        text = re.sub(r"(?m)^[ \t]*ExecStart[ \t]*=(?:.*\\\r?\n)*.*\n?", "", read_text(path) or "")
        write_file(path.replace(f"/{foreign['name']}.service.d/", f"/{SERVICES[role]}.service.d/"), text)
    init.install(role)
    return {}


def retire(foreign: dict[str, Any], role: str) -> None:
    """Remove a service of another name than ours, just before ours starts. Its containers run on."""
    name = foreign["name"]
    if name != SERVICES[role]:
        init.disable(role, name)
        systemd.stop(role, name)
        remove_file(init.environment_path(role).replace(SERVICES[role], name))
        shutil.rmtree(f"/etc/systemd/system/{name}.service.d", ignore_errors=True)
        remove_file(foreign["path"])


def forget() -> dict[str, Any]:
    record.update(adopted={})
    return {}


def _keep(path: str) -> None:
    copy, text = f"{ORIGINALS}/{path.strip('/').replace('/', '-')}", read_text(path)
    if text is not None and not os.path.exists(copy):
        write_file(copy, text)


def _quoted(value: str) -> str:
    """For systemd and the shell alike."""
    return '"' + re.sub(r'(["\\`$])', r"\\\1", value) + '"'

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Brings a node's containers to the processes of its plan. Containers that the plan no longer names are left alone."""

from __future__ import annotations

import calendar
import contextlib
import os
import time
from typing import Any

from .docker import Docker

NAME_LABELS = ("io.rancher.rke.container.name", "io.cattle.process.name")
_LOGS = "/var/lib/rancher/rke/log"
_STOP_SECONDS = 10


def differences(process: dict[str, Any], container: dict[str, Any], image: dict[str, Any] | None) -> list[str]:
    """Return the fields in which the container differs from the plan.

    By Rancher's rules, most fields match anything while the plan leaves them empty.
    """
    config, host = container["Config"], container["HostConfig"]
    inherited = ((image or {}).get("Config") or {}).get("Labels") or {}

    def labels(found: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in found.items() if key not in NAME_LABELS}

    if_given = {
        # Rancher builds a command from a map, so its order changes from one reply to the next.
        "command": set(process["command"]) == set(config.get("Entrypoint") or []),
        "args": process["args"] == config.get("Cmd"),
        "env": set(process["env"]) <= set(config.get("Env") or []),
        "labels": labels({**inherited, **process["labels"]}) == labels(config.get("Labels") or {}),
        "networkMode": process["networkMode"] == host.get("NetworkMode"),
        "pidMode": process["pidMode"] == host.get("PidMode"),
        "user": process["user"] == config.get("User"),
    }
    always = {
        "image": process["image"] == config["Image"],
        "binds": process["binds"] == (host.get("Binds") or []),
        "volumesFrom": process["volumesFrom"] == (host.get("VolumesFrom") or []),
        "privileged": process["privileged"] == bool(host.get("Privileged")),
        "publish": process["ports"] == (host.get("PortBindings") or {}),
    }
    return [key for key, same in if_given.items() if process[key] and not same] + [
        key for key, same in always.items() if not same
    ]


class Processes:
    """`actions` grows as things are done, so that a failure can still tell of them."""

    def __init__(self, docker: Docker, actions: list[str], check_mode: bool) -> None:
        self._docker = docker
        self._actions = actions
        self._check_mode = check_mode

    def reconcile(self, processes: dict[str, dict[str, Any]], certificates_at: dict[str, float]) -> None:
        """Bring the containers in line with the plan.

        A container restarts if it is older than its certificates, which also makes up for a pass that was killed.
        """
        # These two hold the volumes of the others.
        names = sorted(processes, key=lambda name: ("sidekick" not in name, "share-mnt" not in name, name))
        found = {name: self._find(name, processes[name]) for name in names}
        # No container is removed before every image is there.
        needed = {processes[name]["image"]: processes[name] for name, (kept, _, _) in found.items() if not kept}
        for image, process in needed.items():
            if not self._docker.image(image):
                if not self._check_mode:
                    self._docker.pull(image, process["imageRegistryAuthConfig"])
                self._actions.append(f"pull {image}")
        for name, (kept, others, why) in found.items():
            for other in others:
                self._do(f"remove {name} ({why})", "DELETE", f"/containers/{other}", force=1, v=1)
            container = kept or self._create(name, processes[name])
            if "sidekick" not in name:
                self._run(name, container, certificates_at[name])

    def _find(self, name: str, process: dict[str, Any]) -> tuple[dict[str, Any] | None, list[str], str]:
        """Return the container to keep, those to remove, and why."""
        ids = dict.fromkeys(each for label in NAME_LABELS for each in self._docker.labelled(f"{label}={name}"))
        containers = [self._docker.send("GET", f"/containers/{each}/json") for each in ids]
        containers.sort(key=lambda container: not container["State"]["Running"])
        changes = [differences(process, each, self._docker.image(each["Image"])) for each in containers]
        kept = next((container for container, changed in zip(containers, changes) if not changed), None)
        why = "a duplicate" if kept or not changes else ", ".join(changes[0])
        return kept, [each["Id"] for each in containers if each is not kept], why

    def _create(self, name: str, process: dict[str, Any]) -> dict[str, Any]:
        body = {
            "Image": process["image"],
            "Entrypoint": process["command"] or None,
            "Cmd": process["args"] or None,
            "Env": process["env"],
            "User": process["user"],
            "Labels": {**process["labels"], NAME_LABELS[0]: name},
            "ExposedPorts": {port: {} for port in process["ports"]},
            "HostConfig": {
                "Binds": process["binds"],
                "VolumesFrom": process["volumesFrom"],
                "NetworkMode": process["networkMode"],
                "PidMode": process["pidMode"],
                "Privileged": process["privileged"],
                "PortBindings": process["ports"],
                "RestartPolicy": {"Name": process["restartPolicy"]},
            },
        }
        created = self._do(f"create {name}", "POST", "/containers/create", body, name=name)
        return {"Id": (created or {}).get("Id"), "State": {"Running": False}}

    def _run(self, name: str, container: dict[str, Any], certificates_at: float) -> None:
        state, path = container["State"], f"/containers/{container['Id']}"
        if state["Running"]:
            if _unix_time(state["StartedAt"]) < certificates_at:
                self._do(f"restart {name} (certificates)", "POST", f"{path}/restart", t=_STOP_SECONDS)
        # share-mnt does its work and ends.
        elif not ("share-mnt" in name and state.get("Status") == "exited" and state["ExitCode"] == 0):
            self._do(f"start {name}", "POST", f"{path}/start")
            if not self._check_mode:
                self._link_log(name, self._docker.send("GET", f"{path}/json"))

    def _link_log(self, name: str, container: dict[str, Any]) -> None:
        """Link the container's log where Rancher's logging looks for it. The process runs whether or not this works."""
        with contextlib.suppress(OSError):
            if container.get("LogPath"):
                os.makedirs(_LOGS, mode=0o755, exist_ok=True)
                os.symlink(container["LogPath"], f"{_LOGS}/{name}_{container['Id']}.log")

    def _do(self, action: str, method: str, path: str, body: Any = None, /, **query: Any) -> Any:
        reply = None if self._check_mode else self._docker.send(method, path, body, action, **query)
        self._actions.append(action)
        return reply


def _unix_time(text: str) -> float:
    """Return Docker's time, which is UTC with up to nine decimals, as Unix time."""
    whole, _, fraction = text.rstrip("Z").partition(".")
    return calendar.timegm(time.strptime(whole[:19], "%Y-%m-%dT%H:%M:%S")) + float(f"0.{fraction[:6] or 0}")

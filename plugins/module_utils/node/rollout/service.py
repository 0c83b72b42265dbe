# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The operations that bring the k3s service to the files on disk. Each ends within seconds; the action repeats them."""

from __future__ import annotations

import os
import time
from typing import Any

from ...errors import KeelsonError
from ...files import read_text, write_file
from ...replies import FailedStart, Readiness, Reply, RolledBack, Running, Started
from .. import binary, record
from ..facts import config_sources, foreign, identity, installed
from ..facts.datastore import PASSWORDS
from ..init_system import data_guard, init, systemd
from ..layout import CONFIG, RECORD, SERVICES
from ..profile import Profile
from . import bootstrap_files, health, join, logs, node_address, sqlite_move
from .guard import Guard

_PAUSE = 0.5
_RENEW_EVERY = 10
# A kubelet checks its Node every 10 seconds. Some, from v1.32, post nothing after a restart if nothing has changed.
_CONFIRM_WITHIN = 11


def start(
    profile: dict[str, Any],
    version: str | None,
    restart: bool,
    guard: dict[str, Any] | None = None,
    join_probe: dict[str, Any] | None = None,
    surveyed: str | None = None,
) -> Started:
    """Install the unit and, with `restart`, start k3s afresh. Return `waiting_for` if that is not yet safe.

    `join_probe` is the server that a joining node tries first. `guard` protects the quorum. `version` is the binary to
    put in place; None keeps the one that is there. `surveyed` is the config.yaml that k3s ran with when the plan was
    made. If another run has started it with a third one since, that one is left in place, and `overtaken` is returned.
    """
    wanted = Profile(**profile)
    theirs = foreign.find(wanted.role)
    service = init.state(wanted.role, theirs["name"] if theirs else None)
    if join_probe and (outcome := join.probe(**join_probe))["trouble"]:
        return {"waiting_for": f"the server to join ({outcome['trouble']})", "final": outcome["final"]}
    noted = record.load()
    running_with = noted.get("started", {}).get("sources", {}).get("text")
    if surveyed and running_with not in (None, surveyed, read_text(CONFIG)):
        write_file(CONFIG, running_with)
        return {"overtaken": True}
    if restart and service.running and (reason := obstacle(noted.get("started", {}).get("profile", profile), guard)):
        return {"waiting_for": reason}

    now = time.time()
    if version:
        binary.activate(version)
    init.install(wanted.role)
    if not init.is_openrc():
        data_guard.install(wanted.role, wanted.data_dir)
    # The plan has accepted this node's data, so the wait notes its CA anew. A failed join may have left another.
    record.update(ca=None)
    if restart and theirs:
        foreign.retire(theirs, wanted.role)
    init.enable(wanted.role)
    if restart:
        _restart(profile)
    elif "started" in noted:
        # The files changed, if at all, in ways that matter only at the next start.
        record.update(started={**noted["started"], **_inputs(profile)})
    return {"since": now if restart else service.started_at, "crashes": 0 if restart else service.crashes}


def hold(profile: dict[str, Any], guard: dict[str, Any] | None) -> Reply:
    reason = obstacle(profile, guard)
    return {"waiting_for": reason} if reason else {}


def obstacle(profile: dict[str, Any], guard: dict[str, Any] | None) -> str | None:
    """Take the lock on restarts, or return why k3s may not go down here yet."""
    try:
        return Guard(Profile(**profile), **guard).enter() if guard else None
    except KeelsonError as error:
        return f"the lock on restarts ({error})"


def running_config() -> Running:
    """Return the `config` that k3s was last started with, as text."""
    return {"config": record.load().get("started", {}).get("sources", {}).get("text")}


def owe(reason: str) -> Reply:
    record.update(owed=sorted({*record.load().get("owed", []), reason}))
    return {}


def owe_hook(hook: dict[str, str] | None) -> Reply:
    """Note the `action` and the `file` of the user's tasks that are to follow, or with None that they are done."""
    record.update(owed_hook=hook)
    return {}


def retire(profile: dict[str, Any], guard: dict[str, Any] | None, stop: bool) -> Reply:
    """Disable k3s for good, and with `stop` stop it.

    The lock is kept until it runs out, which covers the member's removal.
    """
    role = profile["role"]
    if init.state(role).running and (reason := obstacle(profile, guard)):
        return {"waiting_for": reason}
    init.disable(role)
    if stop and init.state(role).running:
        init.stop(role)
    if not init.is_openrc():
        systemd.stay_down(role, on=not stop)
    return {}


def wait_until_joinable(profile: dict[str, Any], seconds: float) -> Readiness:
    """Wait until a new cluster's server serves its CA, and return its `identity`; or after `seconds`, `waiting_for`."""
    node, deadline = Profile(**profile), time.monotonic() + seconds
    while True:
        found = identity.collect(node.data_dir)
        if found["token"].startswith("K10") and join.serves(node.supervisor_url, found["server_ca"]):
            return {"identity": found, "config": running_config()["config"]}
        if time.monotonic() >= deadline:
            return {"waiting_for": f"k3s to answer at {node.supervisor_url}", "crashes": init.state(node.role).crashes}
        time.sleep(_PAUSE / 2)


def wait(profile: dict[str, Any], seconds: float, guard: dict[str, Any] | None = None) -> Readiness:
    """Wait until the node is ready, and return its `identity` and `config`; or after `seconds`, `waiting_for`."""
    node = Profile(**profile)
    started = record.load().get("started", {})
    lock = Guard(node, **guard) if guard else None
    deadline, renewed, unconfirmed_since = time.monotonic() + seconds, 0.0, None
    while True:
        service = init.state(node.role)
        replaced = not service.invocation or service.invocation != started.get("replaces")
        if node.etcd and replaced:
            from . import alarms

            alarms.disarm(node.data_dir, deadline)
        reason = health.not_ready_reason(node, service, True) if replaced else "the old k3s process to stop"
        if health.LOST_ADDRESS in str(reason):
            node_address.take_noted(node)
        past_the_copy = replaced and (service.crashes or reason in (None, health.UNCONFIRMED))
        if past_the_copy and node.role == "server" and identity.move_is_cut_short(node.data_dir):
            _move_again(started["profile"])
            return {"waiting_for": "the move from SQLite to etcd, which was cut short and begins again", "crashes": 0}
        unconfirmed_since = (unconfirmed_since or time.monotonic()) if reason == health.UNCONFIRMED else None
        if not reason or (unconfirmed_since and time.monotonic() - unconfirmed_since >= _CONFIRM_WITHIN):
            sqlite_move.end()
            good = {key: value for key, value in started.items() if key != "replaces"}
            record.update(good=good, ca=record.load().get("ca") or identity.ca(node.data_dir))
            if lock:
                lock.leave()
            return {"identity": identity.collect(node.data_dir), "config": started.get("sources", {}).get("text")}
        if lock and time.monotonic() - renewed > _RENEW_EVERY:
            lock.renew()
            renewed = time.monotonic()
        if time.monotonic() >= deadline and not unconfirmed_since:
            return {"waiting_for": reason, "crashes": service.crashes}
        time.sleep(_PAUSE)


def _move_again(profile: dict[str, Any]) -> None:
    """Repeat the move from SQLite to etcd. After the last attempt, go back to SQLite and raise."""
    if sqlite_move.attempts() < sqlite_move.ATTEMPTS:
        _restart(profile)
        return
    back = roll_back(restart=True)["profile"]
    if not back:
        init.stop("server")
    raise KeelsonError(
        "k3s exited each time that it copied its data from SQLite to etcd; its log says why. All the data is still in "
        f"{profile['data_dir']}/server/db/state.db, and k3s {'was started on that again' if back else 'is stopped'}."
    )


def diagnose(role: str, since: float, join_probe: dict[str, Any] | None) -> FailedStart:
    log = logs.telling_lines(init.log(role, since))
    return {"log": log, "trouble": join.probe(**join_probe)["trouble"] if join_probe else None}


def roll_back(restart: bool) -> RolledBack:
    """Roll back to the last configuration that was healthy, if it differs and was for this same binary."""
    good = record.load().get("good")
    if not good or good["binary"] != installed.stamp() or good["sources"]["text"] in (None, read_text(CONFIG)):
        return {"profile": None}
    write_file(CONFIG, good["sources"]["text"])
    if restart:
        _forget_new_passwords(good["profile"]["data_dir"])
        _restart(good["profile"])
    return {"profile": good["profile"]}


def _forget_new_passwords(data_dir: str) -> None:
    """Stop k3s and outdate the password file of a failed start with another agent-token, over which it would exit."""
    path = f"{data_dir}/server/{PASSWORDS}"
    if os.path.exists(path) and os.path.getmtime(path) > os.path.getmtime(RECORD):
        bootstrap_files.outdate_passwords(data_dir, stop=True)


def _restart(profile: dict[str, Any]) -> None:
    sqlite_move.before_start(Profile(**profile))
    record.update(started={**_inputs(profile), "replaces": init.state(profile["role"]).invocation}, owed=[])
    init.restart(profile["role"])


def _inputs(profile: dict[str, Any]) -> dict[str, Any]:
    return {
        "profile": profile,
        "sources": config_sources.collect(CONFIG, SERVICES[profile["role"]]),
        "unit": read_text(init.definition(profile["role"])[0]),
        "binary": installed.stamp(),
    }

"""A plan while it is carried out: whose turn it is, what was done, and whether the roll has stopped."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from . import store
from .plan import tokens
from .plan.steps import Turn, Wave


def begin(waves: list[Wave], shared: dict[str, Any]) -> None:
    """`shared` is what every turn may need: `timeout`, `secrets`, and the cluster's `ca` if it has one yet."""
    store.clear("plan", "turn", "gates", "done", "failure", "halt", "identity")
    store.put("plan", "shared", shared)
    gates: dict[str, list[int]] = {}
    for index, wave in enumerate(waves):
        for turn in wave.turns:
            store.put("turn", (index, turn.host), asdict(turn))
            if wave.gate:
                gates.setdefault(turn.host, []).append(index)
    for host, indexes in gates.items():
        store.put("gates", host, indexes)


def shared() -> dict[str, Any]:
    found: dict[str, Any] = store.get("plan", "shared")
    return found


def is_due(wave: int, host: str) -> bool:
    if not store.get("turn", (wave, host)) or store.get("failure", host):
        return False
    return not any(store.get("halt", earlier) for earlier in range(wave))


def turn(wave: int, host: str) -> Turn:
    """When the plan was made, a new cluster had no CA yet; by a joiner's turn it has, and the token can pin it."""
    found = Turn(**store.get("turn", (wave, host)))
    founded = store.get("plan", "founded")
    if found.way:
        found.way["ca"] = founded["server_ca"] if founded else shared()["ca"]
    own, clusters = tokens.read(found.config.get("token")), tokens.read(founded and founded["token"])
    if found.step == "join" and own and clusters and not own.may_be_bootstrap:
        user = "server" if found.profile["role"] == "server" else "node"
        found.config["token"] = tokens.Token(own.password, clusters.ca_hash).spell(user)
    return found


def succeed(done: Turn, identity: dict[str, Any] | None) -> None:
    store.put("done", done.host, [*(store.get("done", done.host) or []), done.step])
    if identity and done.profile["role"] == "server":
        store.put("identity", done.host, identity)
        if done.step == "found":
            store.put("plan", "founded", identity)


def fail(host: str, wave: int, message: str) -> None:
    store.put("failure", host, scrub(message))
    for index in store.get("gates", host) or []:
        if index >= wave:
            store.put("halt", index, host)


def scrub(text: str) -> str:
    """k3s's log can quote what it was given."""
    for secret in sorted(filter(None, shared()["secrets"]), key=len, reverse=True):
        text = text.replace(secret, "********")
    return text

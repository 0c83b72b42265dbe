"""One node as the report and the renewal see it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...module_utils.node import web
from ...module_utils.node.certs.certificates import AGENT_AUTHORITIES, AUTHORITIES, LISTENER, TLS
from ...module_utils.node.profile import Profile
from ...module_utils.parse import names
from ..config.document import read_sources
from ..version import Version
from . import judge, window

_BROKEN = {"missing", "unreadable", "key_mismatch", "expired", "wrong_issuer"}


@dataclass(eq=False)
class Member:
    name: str
    role: str
    selected: bool = True
    # The node's reply, less its entries. Empty if it gave none; `error` then says why.
    seen: dict[str, Any] = field(default_factory=dict)
    certificates: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None
    ssh_address: str = ""
    renew_before: int | None = None

    def take(self, reply: dict[str, Any]) -> None:
        self.seen = {key: value for key, value in reply.items() if key != "entries"}
        seconds = window.of_k3s(self.version) if self.renew_before is None else self.renew_before
        self.certificates = judge.judge(reply["entries"], reply["clock"], seconds)
        if self.certificates:
            self.role = self.profile.role

    @property
    def version(self) -> Version | None:
        text = (self.seen["binary"] or {}).get("version")
        return Version.parse(text) if text else None

    @property
    def profile(self) -> Profile:
        return Profile(**self.seen["profile"])

    @cached_property
    def config(self) -> dict[str, Any]:
        """What k3s was started with."""
        return read_sources((self.seen["started"] or self.seen)["sources"])

    @property
    def due(self) -> list[dict[str, Any]]:
        """The certificates that have a reason which a restart removes."""
        static = any(each["kind"] == "static" for each in self.certificates)
        return [each for each in self.certificates if _renewable(each) and not (static and each["name"] == LISTENER)]

    @property
    def needs_restart(self) -> bool:
        return bool(self.due or self.seen.get("owed"))

    def broken(self, within: str = "") -> bool:
        """Whether a leaf, of those under the given name, is already of no use."""
        return any(each["name"].startswith(within) and _BROKEN & set(each["reasons"]) for each in self.due)

    @property
    def sound_in_etcd(self) -> bool:
        """Connections outlive their certificates, so a member that is up with expired ones cannot be counted on."""
        return bool(self.seen.get("etcd_up")) and not self.broken(f"{TLS}/etcd/")

    @property
    def failed_authorities(self) -> list[dict[str, Any]]:
        """With one of these, a restart would leave the node worse off."""
        return [
            each
            for each in self.certificates
            if (each["name"] in AUTHORITIES and set(each["reasons"]) - {"expiring"})
            or (each["name"] in AGENT_AUTHORITIES and {"expired", "not_yet_valid"} & set(each["reasons"]))
        ]

    @property
    def drift(self) -> list[str]:
        """What a restart would put into effect besides the certificates."""
        then, sources = self.seen["started"], self.seen["sources"]
        now = read_sources(sources)
        differences = {
            "configuration": _less_joining(now, self) != _less_joining(self.config, self),
            "environment": sources["environment"] != then["sources"]["environment"],
            "unit": self.seen["unit"] != then["unit"],
            "binary": (self.seen["binary"] or {}).get("stamp") != then["binary"],
        }
        return [what for what, differs in differences.items() if differs]

    @property
    def replace(self) -> list[str]:
        """The files to set aside, since k3s by itself reissues a server's leaf only within its own window.

        An agent's are reissued at every start, and the old one may be its only way to ask for that.
        """
        leaves = [each for each in self.due if each["kind"] == "leaf"]
        files = [each["path"] for each in leaves if each["name"].startswith(TLS)]
        return files + [each["key_path"] for each in leaves if each["bad_key"]]

    @property
    def listener(self) -> str | None:
        """How to have the dynamic listener's certificate renewed, if it is due. v1.21 knows no trigger file."""
        due = [each for each in self.due if each["name"] == LISTENER]
        if not due:
            return None
        damaged = any({"unreadable", "key_mismatch"} & set(each["reasons"]) for each in due)
        return "remove" if damaged or (self.version and self.version.minor < 22) else "trigger"

    @property
    def addresses(self) -> list[str]:
        """Best first."""
        network, bound = self.seen["network"], self.profile.local_address
        chosen = [] if bound in ("127.0.0.1", "::1") else [bound]
        every = [address for interface in network["interfaces"].values() for address in interface["addresses"]]
        own = names(self.config.get("node-ip")) or network["default_addresses"] or every
        return list(dict.fromkeys([*chosen, *own]))

    @property
    def peer(self) -> dict[str, Any]:
        """As the guard on another server's restart wants it."""
        profile, addresses = self.profile, self.addresses
        url = web.base_url(addresses[0], profile.https_port) if profile.apiserver and addresses else None
        return {"name": self.name, "addresses": addresses, "api_url": url}


def _renewable(certificate: dict[str, Any]) -> bool:
    reasons = set(certificate["reasons"]) - {"not_yet_valid"}
    if certificate["kind"] == "ca":  # copies are fetched or written again at each start
        return certificate["name"] not in AUTHORITIES and bool(reasons & {"missing", "unreadable"})
    return bool(reasons) and certificate["kind"] not in ("static", "other")


def _less_joining(config: dict[str, Any], member: Member) -> dict[str, Any]:
    """An etcd member finds its peers in its own data, whatever these keys say."""
    ignored = ("server", "cluster-init") if member.profile.etcd else ()
    return {key: value for key, value in config.items() if key not in ignored}

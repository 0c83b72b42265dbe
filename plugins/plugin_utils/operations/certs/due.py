# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A node's certificates, and which of them a restart would renew."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....module_utils.node.certs.certificates import AGENT_AUTHORITIES, AUTHORITIES, LISTENER, TLS
from ....module_utils.wire import CertificateScan
from ...features.certs import window
from ...releases import history
from ...releases.version import Version
from . import judge

_BROKEN = {"missing", "unreadable", "key_mismatch", "expired", "wrong_issuer"}


class Certificates:
    def __init__(self, scan: CertificateScan, renew_before: int | None) -> None:
        self.scan = scan
        self.version = Version.parse(scan["version"]) if scan["version"] else None
        self.window = window.of_k3s(self.version) if renew_before is None else renew_before
        self.all = judge.judge(scan["entries"], scan["clock"], self.window)
        self.due = due(self.all)

    @property
    def need_restart(self) -> bool:
        return bool(self.due or self.scan["owed"])

    def broken(self, within: str = "") -> bool:
        """Return whether a leaf, of those under the given name, is already of no use."""
        return any(each["name"].startswith(within) and _BROKEN & set(each["reasons"]) for each in self.due)

    @property
    def sound_in_etcd(self) -> bool:
        """Whether its etcd member is up with good certificates.

        One with expired ones lasts only as its connections do.
        """
        return self.scan["etcd_up"] and not self.broken(f"{TLS}/etcd/")

    @property
    def failed_authorities(self) -> list[dict[str, Any]]:
        """The CAs that are broken or not valid now. With one of these, a restart would leave the node worse off."""
        return [
            each
            for each in self.all
            if (each["name"] in AUTHORITIES and set(each["reasons"]) - {"expiring"})
            or (each["name"] in AGENT_AUTHORITIES and {"expired", "not_yet_valid"} & set(each["reasons"]))
        ]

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
        return (
            "remove"
            if damaged or (self.version and not history.LISTENER_TRIGGER_FILE.within(self.version))
            else "trigger"
        )


def due(verdicts: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the certificates that have a reason which a restart removes."""
    static = any(each["kind"] == "static" for each in verdicts)
    return [each for each in verdicts if _renewable(each) and not (static and each["name"] == LISTENER)]


def _renewable(certificate: dict[str, Any]) -> bool:
    reasons = set(certificate["reasons"]) - {"not_yet_valid"}
    if certificate["kind"] == "ca":  # copies are fetched or written again at each start
        return certificate["name"] not in AUTHORITIES and bool(reasons & {"missing", "unreadable"})
    return bool(reasons) and certificate["kind"] not in ("static", "other")

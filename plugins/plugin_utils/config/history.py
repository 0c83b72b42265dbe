"""When k3s changed its rules, and whether a given release has a change."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..version import Version

# The month of each minor's first release. Patches follow at about one a month, for about 14 months.
_RELEASED = {
    21: "2021-04", 22: "2021-08", 23: "2021-12", 24: "2022-05", 25: "2022-08", 26: "2022-12", 27: "2023-04",
    28: "2023-08", 29: "2023-12", 30: "2024-04", 31: "2024-08", 32: "2024-12", 33: "2025-04", 34: "2025-08",
    35: "2025-12", 36: "2026-04",
}  # fmt: skip
_LAST_PATCH = 14
OLDEST_MINOR, NEWEST_MINOR = min(_RELEASED), max(_RELEASED)
NEWEST = Version(1, NEWEST_MINOR, _LAST_PATCH)


def rules_version(text: str) -> Version:
    """Read a version, or a minor such as v1.31, which stands for its last patch."""
    minor = re.fullmatch(r"v?1\.(\d{2,3})", text.strip().lower(), re.ASCII)
    return Version(1, int(minor[1]), _LAST_PATCH) if minor else Version.parse(text)


def is_newer_than_known(version: Version) -> bool:
    return (version.major, version.minor) > (1, NEWEST_MINOR)


def _months(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:])


@dataclass(frozen=True)
class Change:
    """Something merged in `month`, while k3s was on v1.`minor`, and perhaps copied to `backports` older minors."""

    minor: int
    month: str | None = None
    backports: int = 3

    def within(self, version: Version) -> bool:
        """The release has the change."""
        if (version.major, version.minor) == (1, self.minor):
            return self.month is None or self._precedes(version)
        return (version.major, version.minor) > (1, self.minor)

    def perhaps_within(self, version: Version) -> bool:
        """The release has the change, or is too near the boundary to be refused for lacking it."""
        if (version.major, version.minor) >= (1, self.minor):
            return True
        return self.minor - version.minor <= self.backports and self._precedes(version)

    def _precedes(self, version: Version) -> bool:
        if self.month is None or version.minor not in _RELEASED:
            return False
        return _months(_RELEASED[version.minor]) + min(version.patch, _LAST_PATCH) >= _months(self.month)

    def __str__(self) -> str:
        return f"v1.{self.minor}"


DUAL_STACK_FLANNEL = Change(22, "2021-09", backports=0)
RESTORE_NEEDS_TOKEN = Change(22, "2021-11")
SECURE_COMPONENT_PORTS = Change(22)
LENIENT_HTTP2_CIPHERS = Change(23)
IPV6_ONLY = Change(23, "2022-03", backports=1)
IPV6_LOOPBACK_SAN = Change(23, "2022-03")
DUAL_STACK_NETWORK_POLICY = Change(23, "2022-04", backports=0)
WIREGUARD_NATIVE = Change(23, "2022-04", backports=2)
IPV6_ONLY_FLANNEL = Change(24)
FAMILIES_CHECKED = Change(24)
FLANNEL_OPTIONS = Change(24)
DETECTS_IPV6 = Change(24, "2022-08")
CCM_RUNS_SERVICELB = Change(25, "2022-09")
WIREGUARD_REMOVED = Change(26)
BOOTSTRAP_TOKENS = Change(26, "2023-02")
FIRST_ADDRESS_OF_ANY_FAMILY = Change(26, "2023-02")
IPSEC_REMOVED = Change(27)
FLANNEL_OPTIONS_REMOVED = Change(27)
TAILSCALE = Change(27, "2023-06")
ADVERTISE_FAMILY_CHECKED = Change(28)
FIRST_RANGE_IS_PRIMARY = Change(28, "2023-09")
DUAL_STACK_DNS = Change(28, "2023-09")
RESET_REFUSES_SERVER = Change(28, "2023-09")
ETCD_HTTP_PORT = Change(28, "2023-09")
SPLIT_ROLES_NEED_ETCD = Change(29, "2024-03")
POSITIVE_SNAPSHOT_TIMES = Change(32, "2025-03")
LARGE_SERVICE_RANGES = Change(33)
EXTERNAL_AND_SHORT_SANS = Change(35, "2026-04")
HELM_JOB_IMAGE_DEPRECATED = Change(36, "2026-06")

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When k3s changed its rules, and whether a given release has a change. Every version gate is named here."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from . import table as releases
from .version import Version

OLDEST_MINOR, NEWEST = releases.OLDEST_MINOR, releases.NEWEST


def rules_version(text: str) -> Version:
    """Read a version, or a minor such as v1.31, which stands for its last known patch."""
    minor = re.fullmatch(r"v?1\.(\d{2,3})", text.strip().lower(), re.ASCII)
    return releases.LAST.get(int(minor[1]), Version(1, int(minor[1]), 0)) if minor else Version.parse(text)


def is_newer_than_known(version: Version) -> bool:
    """Return whether the version came after the last row of its minor, or after all rows, and so may have any key."""
    return version > (releases.LAST.get(version.minor, NEWEST) if version.major == 1 else NEWEST)


def kubelet_lag(kubelet: Version) -> int:
    """Return by how many minors this kubelet may be behind the apiserver."""
    return 3 if WIDER_KUBELET_SKEW.within(kubelet) else 2


def _months(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:7])


def _month_of(version: Version) -> int:
    """Return the month of the release. Patches that the table lacks are taken to follow its last by months."""
    row = releases.describe(version)
    return _months(row.date.isoformat()) + max(0, version.patch - row.version.patch)


@dataclass(frozen=True)
class Change:
    """Something merged in `month`, while k3s was on v1.`minor`, and perhaps copied to `backports` older minors.

    Where the release notes tell, `first` names the first release with it in each minor, and decides.
    """

    minor: int
    month: str | None = None
    backports: int = 3
    first: tuple[Version, ...] = ()

    def within(self, version: Version) -> bool:
        """Return whether the release has the change."""
        for first in self.first:
            if (version.major, version.minor) == (1, first.minor):
                return replace(version, candidate=None) >= first
        if (version.major, version.minor) == (1, self.minor):
            return self.month is None or self._precedes(version)
        return (version.major, version.minor) > (1, self.minor)

    def perhaps_within(self, version: Version) -> bool:
        """Return whether the release has the change, or is too near the boundary to be refused for lacking it."""
        if (version.major, version.minor) >= (1, self.minor) or self.within(version):
            return True
        return self.minor - version.minor <= self.backports and self._precedes(version)

    def _precedes(self, version: Version) -> bool:
        if self.month is None or version.minor not in releases.LAST:
            return False
        return _month_of(version) >= _months(self.month)

    @property
    def releases(self) -> str:
        """The first releases with the change, for a message."""
        *others, last = [str(version).removesuffix("+k3s1") for version in self.first] or [str(self)]
        return f"{', '.join(others)} and {last}" if others else last

    def __str__(self) -> str:
        return f"v1.{self.minor}"


def since(names: str, month: str | None = None) -> Change:
    """Return the change that came with these releases, one of each minor, and is in all later minors."""
    first = tuple(map(Version.parse, names.split()))
    return Change(first[-1].minor, month, first=first)


# The configuration.
RENAMES_DISABLE_API_SERVER = since("v1.21.1")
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
KUBELET_TAKES_BIND_ADDRESS = since("v1.27.15 v1.28.11 v1.29.6 v1.30.2")
CONTAINERD_BASE_TEMPLATE = Change(27, "2023-08")
CONTAINERD_TEMPLATE_V3 = since("v1.31.6+k3s1 v1.32.2+k3s1")
FLAGS_END_AT_A_WORD = since("v1.30.12+k3s1 v1.31.8+k3s1 v1.32.4+k3s1")
POSITIVE_SNAPSHOT_TIMES = Change(32, "2025-03")
LARGE_SERVICE_RANGES = Change(33)
EXTERNAL_AND_SHORT_SANS = since("v1.33.11 v1.34.7 v1.35.4", "2026-04")
HELM_JOB_IMAGE_DEPRECATED = since("v1.36.3", "2026-07")
SERVER_SKIPS_UNKNOWN_KEYS = Change(22)
EGRESS_SELECTOR = Change(24)
# Earlier releases pass on only the last of a repeated argument.
REPEATED_ARGUMENTS = since("v1.23.6")

# Operations.
MOVES_SQLITE_TO_ETCD = Change(22)
# Before, `--cluster-reset` waits for ever on a member whose address has changed.
RESET_TAKES_NEW_ADDRESS = since("v1.22.4+k3s1")
LISTENER_TRIGGER_FILE = Change(22)
# The releases just before these admit no server to a cluster that has an agent token.
MENDS_AGENT_TOKEN = since("v1.21.8+k3s2 v1.22.5+k3s2 v1.23.1+k3s2")
KEY_ROTATION = since("v1.22.5")
TOKEN_ROTATION = since("v1.25.15 v1.26.10 v1.27.7 v1.28.3")
# Before, a starting server compared its files with another server's disk, where the rows come in any order.
BOOTSTRAP_FROM_DATASTORE = since("v1.30.11 v1.31.7 v1.32.3")
ENABLES_ENCRYPTION_LATER = since("v1.32.11+k3s3 v1.33.7+k3s3 v1.34.3+k3s3 v1.35.0+k3s3")
KEEPS_PROVIDER_ID = since("v1.29.4")
RENEWS_WITHIN_120_DAYS = since("v1.30.13 v1.31.9 v1.32.5 v1.33.1")
# The kubelet starts while the last image archive is still being imported.
READY_DURING_IMPORT = since("v1.30.13 v1.31.9 v1.32.5 v1.33.1")
# Some late patches of the minors before have it too.
HELM_FAILURE_POLICY = Change(24)
HELM_RETRY_POLICY = since("v1.33.13+k3s2 v1.34.10 v1.35.7 v1.36.3")

# Kubernetes.
POD_SECURITY = Change(22)
POD_SECURITY_BETA = Change(23)
POD_SECURITY_STABLE = Change(25)
WIDER_KUBELET_SKEW = Change(25)
KUBELET_DROP_INS = Change(32)
REFUSES_CGROUP_V1 = Change(35)
# A CRD's int32 field may no longer have a greater maximum than that type's.
STRICT_INT32 = Change(36)

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Makes every server sign tokens as the public issuer, and go on accepting those that it has signed before.

k3s sets the accepted audiences apart from the issuer, so they stay as they are.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.identity import successor
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..releases import history
from .shared.identity import Reader, arguments, is_on, split

_ROLE = "workload_identity"
_KEY, _FLAG = "kube-apiserver-arg", "service-account-issuer"


def adjust(cluster: Cluster, findings: Findings) -> None:
    reader = Reader(_ROLE, successor.KEYS, findings)
    requests = {node: reader.read(node, successor.read) for node in cluster.selected if is_on(node, _ROLE)}
    servers = [node for node in cluster.servers if node.selected and not node.wanted.config.get("disable-apiserver")]
    if not (servers and requests and all(requests.values())):
        return
    issuer = next(request.issuer for request in requests.values() if request)
    _check_reach(cluster, issuer, findings)
    earlier = {
        each for node in _signers(cluster) for config in (node.established, node.on_disk) for each in _issuers(config)
    }
    earlier.update(value for node in servers for _, value in _given(node.wanted.config))
    for node in servers:
        others = [each for each in arguments(node.wanted.config, _KEY) if split(each)[0].rstrip("+-") != _FLAG]
        node.wanted.config[_KEY] = [*others, *(f"{_FLAG}={each}" for each in (issuer, *sorted(earlier - {issuer})))]


def check(plan: Any) -> None:
    for node, target in plan.targets.items():
        if not (node.selected and target.apiserver):
            continue
        accepted, modern = _issuers(target.config), history.REPEATED_ARGUMENTS.within(target.version)
        if is_on(node, _ROLE):
            if len(accepted) > 1 and not modern:
                plan.findings.refuse(
                    _ROLE,
                    [node],
                    f"k3s {target.version} takes only one token issuer, so a new one would invalidate every pod's "
                    f"token. Upgrade to {history.REPEATED_ARGUMENTS.releases} or later before you set "
                    "workload_identity_enabled.",
                )
        elif node in _signers(plan.cluster) and _given(node.established):
            _check_kept(node, accepted, modern, plan.findings)


def _check_kept(node: Node, accepted: list[str], modern: bool, findings: Findings) -> None:
    """Refuse to drop the issuer that signs today, or only warn unless `modern`.

    A run that merely forgets to switch the role on must not lock every pod out of the API.
    """
    signer = _issuers(node.established)[0]
    # An issuer that a drop-in or the unit sets is not the inventory's to keep.
    if signer in accepted or signer not in (node.survey["sources"].get("text") or ""):
        return
    said = f"It signs tokens as {signer}, which it would no longer accept, so every pod's token would be invalid."
    if modern:
        way = f"Set workload_identity_enabled again; or, to leave, add {_FLAG}+={signer} to {_KEY} for a day."
        findings.refuse(_ROLE, [node], f"{said} {way}")
    else:
        findings.warn([node], f"{said} Restart the pods afterwards.")


def _check_reach(cluster: Cluster, issuer: str, findings: Findings) -> None:
    """Refuse a new issuer while a server is left out, which would reject the tokens that the others sign."""
    signers = _signers(cluster)
    if not signers or any(_issuers(node.established)[0] == issuer for node in signers):
        return
    left_out = [node for node in signers if not node.selected and issuer not in _issuers(node.established)]
    left_out += [node for node in cluster.silent if node.role == "server"]
    if left_out:
        findings.refuse(
            "outside-limit",
            left_out,
            "Is not in this run, and would refuse the tokens of the new workload_identity_issuer. "
            "Change the issuer in a run that reaches every server.",
        )


def _signers(cluster: Cluster) -> list[Node]:
    return [node for node in cluster.members if not node.established.get("disable-apiserver")]


def _given(config: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in map(split, arguments(config, _KEY)) if name.rstrip("+-") == _FLAG]


def _issuers(config: Mapping[str, Any]) -> list[str]:
    """Return the issuers that k3s passes to the apiserver. The first signs."""
    found = [f"https://kubernetes.default.svc.{config.get('cluster-domain') or 'cluster.local'}"]
    for place, (name, value) in enumerate(_given(config)):
        kept = [] if place == 0 and name == _FLAG else found
        found = [value, *kept] if name.endswith("-") else [*kept, value]
    return found

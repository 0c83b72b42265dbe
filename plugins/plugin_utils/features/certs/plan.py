# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Warns of certificates near their end, from what the survey brought anyway."""

from __future__ import annotations

from ...model.plan import Plan
from . import window
from .soonest import moment

_ADVICE = {
    "leaf": ("Certificates", "Renew them with the playbook keelson.k3s.certs and -e node_certs_renew=true."),
    "ca": ("CA certificates", "k3s never renews a CA. The playbook keelson.k3s.certs says what to do."),
}


def check(plan: Plan) -> None:
    """Warn of certificates near or past their end: once for each kind, however many hosts it concerns."""
    for kind, (what, advice) in _ADVICE.items():
        due = []
        for node in plan.cluster.nodes:
            first = (node.survey.get("certificates") or {}).get(kind)
            if first and (left := first["not_after"] - node.survey["system"]["clock"]) < window.of_k3s(node.version):
                due.append((left, node, first))
        if due:
            due.sort(key=lambda entry: (entry[0], entry[1].name))
            left, node, first = due[0]
            date = f"{moment(first['not_after']):%Y-%m-%d}"
            when = f"expired on {date}" if left < 0 else f"expires on {date}, in {int(left // window.DAY)} days"
            plan.findings.warn(
                [entry[1] for entry in due],
                f"{what} are near or past their end: {first['path']} on {node.name} {when}. {advice}",
            )

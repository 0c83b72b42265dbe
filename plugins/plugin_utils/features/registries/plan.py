# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private registries. k3s reads them only as it starts, so a change takes the node's rollout in the roll."""

from __future__ import annotations

import contextlib
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.shared import owned
from ....module_utils.parse import text
from ....module_utils.wording import diff
from ...config.sources import read_sources
from ...model.calls import call
from ...model.node import Node
from ...model.plan import Plan
from ...model.steps import Step
from ...planner import release_checks
from ..shared import files
from . import options as registries

_GROUP = "registries"


def survey_options(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    wanted = registries.parse(variables.get(registries.NAME))
    return {_GROUP: {"path": _path(config), "tls_files": registries.absolute_paths(wanted)}} if wanted else {}


def check(plan: Plan) -> None:
    for node in plan.cluster.selected:
        with files.refusing(plan.findings, _GROUP, node):
            _plan(plan, node)


def _path(config: dict[str, Any]) -> str:
    return text(config.get("private-registry")) or registries.DEFAULT_PATH


def _plan(plan: Plan, node: Node) -> None:
    wanted = registries.parse(node.wanted.variables.get(registries.NAME))
    if not wanted:
        if files.noted(node, _GROUP):
            put = call(owned.put, group=_GROUP, files={})
            shown = files.listing(node, _GROUP, {})
            node.steps.append(Step("rollout", "remove registries", put, restart=True, diff=shown))
        return
    plan.secrets.update(registries.secrets(wanted))
    for problem in registries.broken_patterns(wanted):
        plan.findings.refuse("registry-rewrite", [node], problem)
    if node in plan.targets:
        release_checks.check_registries(plan, plan.targets[node], wanted)
    found = files.surveyed(node)[_GROUP]
    path = _path(node.wanted.config)
    if path != found["path"] or not path.startswith("/"):
        raise KeelsonError(f"k3s here reads its registries from {path}. Set private-registry to it, as a full path.")
    if _path(node.on_disk) not in (path, registries.DEFAULT_PATH) and not _moves(node):
        raise KeelsonError(
            f"A drop-in or the unit makes k3s read {_path(node.on_disk)}, so k3s_registries would have no effect. "
            "Remove that setting, or give private-registry the same value in the inventory."
        )
    tls = registries.place_tls(wanted, found["tls_files"], plan.cluster.search_path)
    everything = {**tls, path: files.file(registries.render(wanted))}
    if not files.differing(node, _GROUP, everything):
        return
    present = None
    with contextlib.suppress(KeelsonError):
        present = registries.parse(found["text"])
    others = [each for each in files.differing(node, _GROUP, everything, modes=False) if each != path]
    before = "# Hidden, since it could not be read and may hold secrets.\n"
    after = registries.shown(wanted, present) + "".join(f"# {each} changes\n" for each in others)
    # Text that we would have cleaned, such as a key in another case, means something else to k3s.
    same = present == wanted and registries.is_clean(found["text"])
    node.steps.append(
        Step(
            "rollout",
            "registries",
            call(owned.put, group=_GROUP, files=everything, shared=path),
            restart=bool(others) or not same,
            diff=diff(path, before if present is None else registries.shown(present), after),
        )
    )


def _moves(node: Node) -> bool:
    """Return whether private-registry is set only in the file that is about to be replaced."""
    return bool(node.foreign) or "private-registry" not in read_sources({**node.survey["sources"], "text": None})

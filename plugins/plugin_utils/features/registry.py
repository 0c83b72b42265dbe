# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the features, and asks each for its say in the plan of site.yml.

A feature is NAME.py or NAME/plan.py in this folder, with any of the three functions of `Feature`.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.errors import KeelsonError
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.plan import Plan

# Features are asked in the order of their names, and these as if they had this one. So hardening comes before the host,
# to whose sysctls it adds, and vip before vpn, since it is an endpoint too.
_ASKED_AS = {
    "other_tools": "",  # it settles what the other tools' variables ask of the rest
    "cni": "manifests cni",  # the manifests hold its chart
    "load_balancer": "manifests load_balancer",
}


@dataclass(frozen=True)
class Feature:
    name: str
    # Before the survey: from the variables and the configuration, what the node is to look at.
    survey_options: Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]] | None = None
    # Before the configurations are evaluated: adds to `node.wanted.config`.
    adjust: Callable[[Cluster, Findings], None] | None = None
    # Once `plan.targets` is known: refuses or warns, and adds to `node.steps`.
    check: Callable[[Plan], None] | None = None


def _find() -> Iterator[Feature]:
    folder = Path(__file__).parent
    files = {path.stem: path.stem for path in folder.glob("[a-z]*.py") if path.name != Path(__file__).name}
    files |= {path.parent.name: f"{path.parent.name}.plan" for path in folder.glob("*/plan.py")}
    for name in sorted(files, key=lambda name: _ASKED_AS.get(name, name)):
        module = importlib.import_module(f"{__name__.rpartition('.')[0]}.{files[name]}")
        yield Feature(name, *(getattr(module, hook, None) for hook in ("survey_options", "adjust", "check")))


FEATURES = tuple(_find())


def survey_options(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for feature in FEATURES:
        with contextlib.suppress(KeelsonError):  # the feature meets the bad value again in the plan, and reports it
            found.update(feature.survey_options(variables, config) if feature.survey_options else {})
    return found


def adjust(cluster: Cluster, findings: Findings) -> None:
    for feature in FEATURES:
        if feature.adjust:
            with _refusing(feature, findings):
                feature.adjust(cluster, findings)


def check(plan: Plan) -> None:
    for feature in FEATURES:
        if feature.check:
            with _refusing(feature, plan.findings):
                feature.check(plan)


@contextlib.contextmanager
def _refusing(feature: Feature, findings: Findings) -> Iterator[None]:
    try:
        yield
    except KeelsonError as error:
        findings.refuse(feature.name, [], str(error))

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Asks a chart repository whether it has the wanted version, where the controller can reach it."""

from __future__ import annotations

from collections.abc import Mapping

import yaml

from ....module_utils.download import Client, below
from ....module_utils.errors import KeelsonError
from ....module_utils.kube.objects import dig
from ....module_utils.rancher.semver import SemVer
from .charts import OTHER_REPOSITORIES, Source

_MOST_BYTES = 16 << 20


def missing(source: Source, environ: Mapping[str, str]) -> str | None:
    """Return a problem if the repository lacks the chart.

    No answer is no fault: it is the cluster that must reach it.
    """
    if not (source.version and source.repo.startswith("http")):
        return None
    client = Client(environ, attempts=1, silence=5, short_deadline=15)
    try:
        index = yaml.load(client.read(below(source.repo, "index.yaml"), _MOST_BYTES), yaml.BaseLoader)
    except (KeelsonError, yaml.YAMLError, RecursionError):
        return None
    if not isinstance(dig(index, "entries"), dict):
        return None
    offered = {SemVer.read(str(dig(each, "version"))) for each in dig(index, "entries", source.name) or []}
    if source.version in offered:
        return None
    # The newest of all, and the newest of the wanted minor version.
    finals = sorted(each for each in offered if each and each.final)
    nearest = dict.fromkeys([*[each for each in finals if each.minor == source.version.minor][-1:], *finals[-1:]])
    has = f"It has {' and '.join(map(str, nearest))}." if nearest else "It has no release of that chart."
    advice = OTHER_REPOSITORIES if source.name == "rancher" else "Correct rancher_cert_manager_version."
    return f"The repository {source.repo} has no {source.name} {source.version}. {has} {advice}"

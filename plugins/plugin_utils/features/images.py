# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_images: image archives of the user's own, which k3s imports when it starts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...module_utils.download import sha256_of
from ...module_utils.errors import KeelsonError
from ...module_utils.node.features import images
from ...module_utils.parse import text
from ...module_utils.structured import structure
from ...module_utils.wording import diff
from ..inventory import reading
from ..model.calls import call
from ..model.node import Node
from ..model.plan import Plan
from ..model.steps import Step
from ..model.target import Target
from ..releases.assets import Asset
from ..releases.folder import local_path
from .shared import files

NAME = "k3s_images"
_STEP = "image archives"
_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".tar.bz2", ".tbz", ".tar.lz4")
_OF_A_RELEASE = "k3s-airgap-images"


def check(plan: Plan) -> None:
    for node, target in plan.targets.items():
        if node.selected:
            with files.refusing(plan.findings, "images", node):
                _plan(plan, target)


def to_send(plan: Plan) -> dict[Node, list[Asset]]:
    """Return the archives of each node that may lack one."""
    nodes = [node for node in plan.targets if files.has_step(node, _STEP)]
    return {node: _assets(node, plan.cluster.search_path) for node in nodes}


def _plan(plan: Plan, target: Target) -> None:
    node = target.node
    assets = _assets(node, plan.cluster.search_path) if target.kubelet else []
    if assets and (target.config.get("docker") or target.config.get("container-runtime-endpoint")):
        plan.findings.warn([node], f"{NAME} has no effect, since k3s imports only into its own containerd.")
        assets = []
    wanted = {f"{target.effective['data_dir']}/agent/images/{each.name}": each.sha256 for each in assets}
    present = files.surveyed(node).get("archives", {})
    if wanted != present:
        arriving = [path for path in wanted if present.get(path) != wanted[path]]
        after = "".join(f"{path}{' (changed)' * (path in arriving and path in present)}\n" for path in sorted(wanted))
        shown = diff(NAME, "".join(f"{path}\n" for path in sorted(present)), after)
        what = _STEP if arriving else f"remove {_STEP}"
        node.steps.append(Step("rollout", what, call(images.settle, checksums=wanted), bool(arriving), diff=shown))


def _assets(node: Node, search_path: Sequence[str]) -> list[Asset]:
    found: dict[str, Asset] = {}
    try:
        for path in _paths(node, search_path):
            status = path.stat()
            if not status.st_size:
                raise KeelsonError(f"{path} in {NAME} is empty. Save its images again.")
            asset = Asset("images", path.name, _checksum(path, status.st_mtime_ns), str(path), None)
            if found.setdefault(path.name, asset).sha256 != asset.sha256:
                raise KeelsonError(f"{NAME} has two archives called {path.name}. Rename one.")
    except OSError as error:
        raise KeelsonError(f"Could not read {error.filename} of {NAME}: {error.strerror}.") from None
    return list(found.values())


def _paths(node: Node, search_path: Sequence[str]) -> list[Path]:
    value = node.wanted.variables.get(NAME)
    if NAME in node.wanted.origins:
        # k3s-ansible's folder holds the release, whose own check reports on it, and need hold nothing else.
        folder = Path(local_path(text(value)) or "")
        return _archives_in(folder) if folder.is_dir() else []
    value = structure(value, NAME)
    entries = value if isinstance(value, list) else [] if value is None else reading.string(value, NAME).split(",")
    given = filter(None, (text(reading.string(entry, f"An entry of {NAME}")) for entry in entries))
    return [path for entry in given for path in _named_by(reading.require(entry, search_path, NAME))]


def _named_by(path: Path) -> list[Path]:
    if path.name.startswith(_OF_A_RELEASE) and path.is_file():
        raise KeelsonError(f"{path} in {NAME} has the name of a release's archive. Use k3s_airgap_dir, or rename it.")
    if found := _archives_in(path) if path.is_dir() else [path] * _is_archive(path):
        return found
    what = "holds no archive of your own" if path.is_dir() else "is no archive"
    raise KeelsonError(f"{path} in {NAME} {what}. k3s imports files that end in {', '.join(_ENDINGS)}.")


def _archives_in(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if _is_archive(each) and not each.name.startswith(_OF_A_RELEASE))


def _is_archive(path: Path) -> bool:
    """Return whether the file is an image archive. A dot file, such as macOS's ._NAME, is another program's."""
    return path.name.endswith(_ENDINGS) and not path.name.startswith(".") and path.is_file()


@cache
def _checksum(path: Path, modified: int) -> str:
    """Return the file's checksum. Each file is read once, however many hosts are to have it."""
    return str(sha256_of(str(path)))

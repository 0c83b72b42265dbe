# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A folder of manifests: the files that are read, and those that k3s would treat otherwise in its own folder."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from ....module_utils.wording import listed

_ENDINGS = (".yaml", ".yml", ".json")
_MOST_FOLDERS = 2000


def files(folder: Path) -> list[Path]:
    """Return the manifests at the top of the folder."""
    return sorted(each for each in folder.glob("*") if _is_manifest(each.name) and not each.is_dir())


def differences(folder: Path, sent: Collection[Path]) -> Iterator[str]:
    """Yield a warning for each way in which k3s would read the folder otherwise. `sent` has real paths.

    To follow k3s would add objects to a running cluster, or delete some, and subfolders often hold charts' sources.
    """
    if nested := [str(each.relative_to(folder)) for each in _below(folder) if _real(each) not in sent]:
        yield (
            f"k3s_manifests does not read subfolders, as k3s does in its own folder, so it leaves out "
            f"{listed(sorted(nested), 5)} in {folder}. List each subfolder that is to be applied."
        )
    if skipped := [each.name for each in files(folder) if os.path.lexists(f"{each}.skip")]:
        yield (
            f"k3s_manifests does not heed .skip files, as k3s does in its own folder, so it applies "
            f"{listed(skipped, 5)} in {folder}. Remove the manifest, which deletes its objects, or the .skip file."
        )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_manifest(name: str) -> bool:
    return not name.startswith(".") and name.lower().endswith(_ENDINGS)


def _below(folder: Path) -> Iterator[Path]:
    """Yield the manifests in the subfolders, each once, also behind links."""
    seen = {_real(folder)}
    for parent, inner, names in islice(os.walk(folder, followlinks=True), _MOST_FOLDERS):
        real = {_real(Path(parent, name)): name for name in inner if name != ".git"}
        inner[:] = [name for path, name in real.items() if path not in seen]
        seen.update(real)
        if Path(parent) != folder:
            yield from (Path(parent, name) for name in names if _is_manifest(name) and f"{name}.skip" not in names)

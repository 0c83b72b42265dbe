# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Speeds up a module that runs from the zip file in which Ansible sends it, in a process of its own."""

from __future__ import annotations

import atexit
import gc
import sys
from zipimport import zipimporter


class _Importer(zipimporter):
    """Python's own compiles each file twice, the first time only to learn its name."""

    def get_filename(self, fullname: str) -> str:
        """Return the path of the source. Ansible packs no bytecode."""
        stem = f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}"
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


def speed_up() -> None:
    """Compile each later import once, and collect no garbage. Under Mitogen, whose process lasts, do nothing."""
    loader = __spec__.loader
    if not isinstance(loader, zipimporter):
        return
    gc.disable()
    atexit.register(gc.freeze)  # or Python would still collect as it exits
    inside = f"{loader.archive}/"

    def importer(path: str) -> _Importer:
        if not path.startswith(inside):
            raise ImportError(path)
        return _Importer(path)

    sys.path_hooks.insert(0, importer)
    for path in [path for path in sys.path_importer_cache if path.startswith(inside)]:
        del sys.path_importer_cache[path]

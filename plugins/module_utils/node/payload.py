# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Imports from the zip file in which Ansible sends a module.

Python's zip importer compiles each file twice, the first time only to learn its name.
"""

from __future__ import annotations

import sys
from zipimport import zipimporter


class _Importer(zipimporter):
    def get_filename(self, fullname: str) -> str:
        """Return the path of the source. Ansible packs no bytecode."""
        stem = f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}"
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


def compile_each_file_once() -> None:
    """Halve the cost of all later imports from this file's zip. Outside a zip, as under Mitogen, do nothing."""
    loader = __spec__.loader
    if not isinstance(loader, zipimporter):
        return
    inside = f"{loader.archive}/"

    def importer(path: str) -> _Importer:
        if not path.startswith(inside):
            raise ImportError(path)
        return _Importer(path)

    sys.path_hooks.insert(0, importer)
    for path in [path for path in sys.path_importer_cache if path.startswith(inside)]:
        del sys.path_importer_cache[path]

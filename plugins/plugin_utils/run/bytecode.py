# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lets Python cache the collection's code in __pycache__. Ansible's own loader compiles every file in every run."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

_PLUGINS = __name__.partition(".plugin_utils.")[0]
_OURS = (f"{_PLUGINS}.plugin_utils.", f"{_PLUGINS}.module_utils.")


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Give our utility files to Python's own loader. Folders and plugins are left to Ansible."""
        if path and name.startswith(_OURS):
            file = os.path.join(next(iter(path)), f"{name.rpartition('.')[2]}.py")
            if os.path.isfile(file):
                return spec_from_file_location(name, file)
        return None


def keep() -> None:
    """Use the cache for all later imports. Where it cannot be written, Python goes without."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)

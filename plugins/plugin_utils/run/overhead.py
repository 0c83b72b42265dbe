# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Spares the controller two costs of Python itself: compiling our files in every run, and needless garbage searches."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

from ansible.utils.collection_loader import AnsibleCollectionConfig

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


def prepare_main_process() -> None:
    """Cache the bytecode of later imports, which Ansible's loader does not. Where it cannot be written, nothing is.

    What Ansible has loaded so far lasts for the whole run, so the collector need not search it, here or in a worker.
    """
    ansibles = AnsibleCollectionConfig.collection_finder
    if ansibles in sys.meta_path and _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(ansibles), _Finder)  # any finder before Ansible's stays first
        gc.freeze()


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector while a module runs. Ansible parses all its files, and it would double that time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

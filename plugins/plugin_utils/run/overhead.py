# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Spares the controller two costs of Python itself: compiling our files in every run, and needless garbage searches."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import ModuleType

from ansible.utils.collection_loader import AnsibleCollectionConfig

_PLUGINS = __name__.partition(".plugin_utils.")[0]
_OURS = (f"{_PLUGINS}.plugin_utils.", f"{_PLUGINS}.module_utils.")


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with collector_paused():
            super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Give our utility files to Python's own loader. Folders and plugins are left to Ansible."""
        if path and name.startswith(_OURS):
            file = os.path.join(next(iter(path)), f"{name.rpartition('.')[2]}.py")
            if os.path.isfile(file):
                return spec_from_file_location(name, file, loader=_Loader(name, file))
        return None


def prepare_main_process() -> None:
    """Cache the bytecode of later imports, which Ansible's loader does not. Where it cannot be written, nothing is.

    What Ansible has loaded so far lasts for the whole run, so the collector need not search it. Nor need a worker
    search what it has inherited: that would copy the memory, which grows with the inventory.
    """
    ansibles = AnsibleCollectionConfig.collection_finder
    if ansibles in sys.meta_path and _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(ansibles), _Finder)  # any finder before Ansible's stays first
        gc.freeze()
        os.register_at_fork(after_in_child=gc.freeze)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector while files are imported, or Ansible parses a module's. It would double that time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

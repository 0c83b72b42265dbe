# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What an uninstall must remove of the features' work outside k3s's own folders."""

from __future__ import annotations

from .. import cni
from ..vip import keepalived
from . import owned


def undo() -> None:
    """Remove the files that the features put on this node.

    Call it while the note in /etc/rancher/k3s is still there. The cluster's objects are left alone.
    """
    for group in owned.groups():
        if group == keepalived.GROUP:
            keepalived.remove()
        elif group == cni.GROUP:
            cni.forget()
        else:
            owned.put(group, {})

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether updates wait for a reboot, by the signs that each distribution gives."""

from __future__ import annotations

import glob
import os
import time

from ....files import read_text
from ....replies import PendingReboot
from ...commands import run

# Of Debian, Ubuntu and Flatcar; of SUSE; and of systems that ostree updates.
_FLAGS = ("/run/reboot-required", "/run/reboot-needed", "/run/ostree/staged-deployment")
_KERNELS = ("/boot/vmlinu[xz]*", "/boot/Image*")


def look(root: str = "", patience: int = 120) -> PendingReboot:
    """Return the `reason` for a reboot, or None. `patience` is the seconds that dnf gets."""
    if flag := next((path for path in _FLAGS if os.path.exists(root + path)), None):
        return {"reason": f"{flag} exists"}
    # Alpine, Arch and a plain Debian leave no flag. A package keeps its files' mtime, but not their ctime.
    booted = time.time() - float((read_text(f"{root}/proc/uptime") or "0").split()[0])
    kernels = (path for pattern in _KERNELS for path in sorted(glob.glob(root + pattern)))
    if new := next((path for path in kernels if os.lstat(path).st_ctime > booted), None):
        return {"reason": f"{new.removeprefix(root)} is newer than the last boot"}
    if os.path.exists(f"{root}/usr/bin/dnf"):
        # Status 1 is also dnf's for any error, such as a missing plugin.
        done = run(f"{root}/usr/bin/dnf", "needs-restarting", "-r", check=False, timeout=patience)
        if done.returncode == 1 and "Reboot is required" in done.stdout:
            return {"reason": "dnf needs-restarting asks for it"}
    return {"reason": None}

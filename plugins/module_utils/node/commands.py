# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Running a program on the node, always with a deadline."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping

from ..errors import KeelsonError

# sudo's secure_path often lacks some of these.
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def environment() -> dict[str, str]:
    """Return the environment in which programs run."""
    return {**os.environ, "PATH": f"{_PATH}:{os.environ.get('PATH', _PATH)}", "LC_ALL": "C"}


def run(
    *argv: str, timeout: float = 60, check: bool = True, env: Mapping[str, str] | None = None, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run a program, and return its result.

    Without `check`, a missing program gives status 127, as in a shell. Never put a secret in `argv`.
    """
    try:
        done = subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            env={**environment(), **(env or {})},
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise KeelsonError(f"`{' '.join(argv)}` did not finish within {timeout:g} seconds.") from None
    except OSError as error:
        done = subprocess.CompletedProcess(argv, 127, "", str(error.strerror))
    if check and done.returncode:
        raise KeelsonError(f"`{' '.join(argv)}` failed: {(done.stderr or done.stdout).strip()[-2000:]}")
    return done

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables of the role node_certs, cleaned."""

from __future__ import annotations

import os
from dataclasses import dataclass

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import flag, text
from ...features.certs.window import duration
from ...run.variables import Variables


@dataclass(frozen=True)
class Options:
    renew: bool
    renew_before: int | None
    fail_below: int | None

    @classmethod
    def read(cls, given: Variables) -> Options:
        textfile(given)  # a bad one refuses a renewal before it begins
        return cls(
            renew=flag(given["node_certs_renew"], "node_certs_renew"),
            renew_before=duration(given["node_certs_renew_before"], "node_certs_renew_before"),
            fail_below=duration(given["node_certs_fail_below"], "node_certs_fail_below"),
        )


def textfile(given: Variables) -> str:
    path = text(given["node_certs_textfile"])
    path = path and os.path.abspath(os.path.expanduser(path))
    if os.path.isdir(path):
        raise KeelsonError(f"node_certs_textfile is the folder {path}. Name a file in it, such as k3s.prom.")
    return path

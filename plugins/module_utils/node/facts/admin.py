# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The administrator's credentials, for the roles that work on the cluster from the controller."""

from __future__ import annotations

import os

from ...errors import KeelsonError
from ...files import read_text
from ...replies import AdminCredentials
from .. import record
from ..api import Api
from ..profile import Profile

_FILES = ("server-ca.crt", "client-admin.crt", "client-admin.key")


def credentials() -> AdminCredentials:
    if os.geteuid() != 0:
        raise KeelsonError("only root can read the cluster's credentials, so set `become: true`")
    noted = record.load()
    profile = Profile(**noted["started"]["profile"]) if "started" in noted else Profile("server", "")
    ca, certificate, key = (read_text(f"{profile.tls_dir}/{file}") for file in _FILES)
    if not (ca and certificate and key):
        return {}
    unready = Api.as_admin(profile).unready()
    if unready:
        raise KeelsonError(f"its API is not ready ({unready})")
    return {
        "ca": ca,
        "certificate": certificate,
        "key": key,
        "address": profile.local_address,
        "port": profile.https_port,
    }

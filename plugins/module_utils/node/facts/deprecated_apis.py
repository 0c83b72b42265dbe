# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The APIs with a date of removal that clients have asked this server's apiserver for."""

from __future__ import annotations

import re

from ...errors import KeelsonError
from ...wire import DeprecatedApi
from .. import web
from ..profile import Profile

_METRIC = re.compile(rb"^apiserver_requested_deprecated_apis\{(.*)\} 1$", re.MULTILINE)


def collect(profile: Profile) -> list[DeprecatedApi]:
    context = web.tls(f"{profile.tls_dir}/server-ca.crt", f"{profile.tls_dir}/client-admin")
    status, metrics = web.request(f"{profile.api_url}/metrics", context)
    if status != 200:
        raise KeelsonError(f"/metrics gave {status}")
    found = {}
    for match in _METRIC.finditer(metrics):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', match[1].decode()))
        if removed := labels["removed_release"].partition(".")[2]:
            found[f"{labels['resource']} of {labels['group']}/{labels['version']}".replace(" /", " ")] = int(removed)
    return [{"name": name, "removed_in": minor} for name, minor in found.items()]

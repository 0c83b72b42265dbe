# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The API of the server on which a step runs."""

from __future__ import annotations

from ....errors import KeelsonError
from ... import record
from ...api import Api
from ...profile import Profile


def own_profile() -> Profile:
    started = record.load().get("started")
    if not started:
        raise KeelsonError("k3s has not been started on the node that was to do this. Mend that, and run again.")
    return Profile(**started["profile"])


def own_api() -> Api:
    return Api.as_admin(own_profile())

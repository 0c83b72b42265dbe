# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The API of the server on which a step runs."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from ....errors import KeelsonError
from ....kube.rest import is_transient
from ....replies import Reply
from ... import record
from ...api import Api
from ...profile import Profile

if TYPE_CHECKING:
    from typing import ParamSpec  # novermin

    _Arguments = ParamSpec("_Arguments")


def own_profile() -> Profile:
    started = record.load().get("started")
    if not started:
        raise KeelsonError("k3s has not been started on the node that was to do this. Mend that, and run again.")
    return Profile(**started["profile"])


def own_api() -> Api:
    return Api.as_admin(own_profile())


def waits_for_api(step: Callable[_Arguments, Reply]) -> Callable[_Arguments, Reply]:
    """Make a step reply that it is waiting, in place of failing, when the API has trouble that may pass."""

    @functools.wraps(step)
    def patient(*unnamed: _Arguments.args, **arguments: _Arguments.kwargs) -> Reply:
        try:
            return step(*unnamed, **arguments)
        except KeelsonError as error:
            if not is_transient(error):
                raise
            return {"waiting_for": f"the API ({error})"}

    return patient

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a roll does only to be gentle, such as the spare CoreDNS. If the cluster refuses that, the roll goes on.

The roll may be the very cure for the webhook or the quota that refuses it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...errors import NoAnswer
from ...kube.rest import ApiError, is_transient

# For an aid's writes. A silent webhook may be given 30 seconds, which is longer than the client waits for a reply.
LIMIT = "?timeout=10s"


@contextlib.contextmanager
def optional(warnings: list[str], consequence: str) -> Iterator[None]:
    """Turn a refusal in the block into a warning. An API that is itself in trouble still raises."""
    try:
        yield
    except (ApiError, NoAnswer) as error:
        if not _is_refusal(error):
            raise
        warnings.append(f"{consequence} {error}")


def _is_refusal(error: ApiError | NoAnswer) -> bool:
    """Return whether a later try would fare no better.

    A dead webhook gives 500, as etcd's troubles do. With a silent one, the apiserver gives 504 or hangs up.
    """
    if isinstance(error, NoAnswer):
        return "closed connection without response" in str(error)
    return not is_transient(error) or error.status == 504 or "webhook" in str(error)

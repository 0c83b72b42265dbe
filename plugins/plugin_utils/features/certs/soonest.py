# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the survey's brief of a node's certificates."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def soonest(brief: Mapping[str, Any] | None) -> datetime | None:
    """Return when the first of the node's certificates expires, CAs included, in UTC; None if it has none."""
    dates = [brief[kind]["not_after"] for kind in ("leaf", "ca") if brief and kind in brief]
    return moment(min(dates)) if dates else None


def moment(unix_time: float) -> datetime:
    return _EPOCH + timedelta(seconds=unix_time)

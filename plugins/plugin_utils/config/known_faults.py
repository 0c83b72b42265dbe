# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Checks a configuration against the known faults of its release, and adds the settings that mend them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..releases import faults, history
from ..releases.fault import Situation
from .overrides import overlay
from .review import Review


def mend(review: Review, config: dict[str, Any], sources: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the configuration with the settings that end its faults, and put those in the review's too.

    A fault stays if it is waived, or if a drop-in or the unit would defeat its setting.
    """
    for fault in faults.present(review.version, situation := Situation(review.role, review.settings)):
        if not fault.mend or fault.check in review.waive:
            continue
        mended = dict(config)
        for key, value in fault.mend(situation).items():
            mended[key] = [*config.get(key, []), *value] if isinstance(value, list) else value
        trial = replace(review, problems=[], warnings=[])
        settings = overlay(trial, mended, sources) if sources else dict(mended)
        if not fault.applies(Situation(review.role, settings)):
            config, review.settings = mended, settings
    return config


def check(review: Review) -> None:
    # A channel soon gives a patch that the table lacks, and a warning in every run would hide the others.
    if (review.version.major, review.version.minor) > (history.NEWEST.major, history.NEWEST.minor):
        review.warn(
            f"k3s {review.version} is newer than this collection's table of releases, so its own faults and keys are "
            "not known. It gets the rules of the last known release."
        )
    for fault in faults.present(review.version, Situation(review.role, review.settings)):
        if fault.refuse:
            review.refuse(fault.check, None, fault.message(review.version))
        else:
            review.warn(fault.message(review.version))

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A source of releases that answers each question once in a run, however many clusters and plans ask it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from ...module_utils.errors import KeelsonError
from ..releases.source import Asset, Source
from ..releases.version import Version
from . import store
from .store import Stored

_Answer = TypeVar("_Answer")
# Each channel that was resolved, with its release.
CHANNELS: Stored[tuple[str, str]] = Stored("channels")


class RememberingSource(Source):
    """`earlier` has the releases that an earlier job of the same workflow took for its channels."""

    def __init__(self, places: Mapping[str, str], environment: Mapping[str, str], earlier: Mapping[str, str]) -> None:
        self._places = [places[f"k3s_{name}"] for name in ("release_url", "channel_url", "airgap_dir", "cache_dir")]
        mirror, channels, folder, cache = self._places
        super().__init__(mirror, channels, folder, cache, store.folder(), environment)
        self._earlier = earlier

    def resolve(self, channel: str) -> Version:
        known = self._earlier.get(channel)
        version = Version.parse(known) if known else self._once(channel, partial(super().resolve, channel))
        CHANNELS.put((channel, str(version)), channel)
        return version

    def obtain(self, version: Version, arch: str, *, download: bool) -> list[Asset]:
        return self._once((str(version), arch, download), partial(super().obtain, version, arch, download=download))

    def _once(self, question: object, ask: Callable[[], _Answer]) -> _Answer:
        answers: Stored[_Answer | KeelsonError] = Stored("releases")
        if not answers.has(key := (self._places, question)):
            try:
                answers.put(ask(), key)
            except KeelsonError as error:
                answers.put(KeelsonError(str(error)), key)
        if isinstance(answer := answers.get(key), KeelsonError):
            raise answer
        return answer

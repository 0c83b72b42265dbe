# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A run over several clusters while it lasts: what has become of each, and which round may begin."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ...module_utils.errors import KeelsonError
from ...module_utils.wording import listed
from ..model.fleet import Member, Result, Round
from ..planner import fleet as rules
from .planning import Run
from .state import RunState
from .store import Stored


@dataclass(frozen=True)
class Spanning:
    """An operation may span clusters if its module has one of these as SPANNING."""

    # The name under which its summary is published.
    artifact: str
    # Its task list, if each round is to run that again. Otherwise all clusters go together.
    tasks: str = ""
    # Whether it changes clusters, and so goes by k3s_cluster_batch and the stages.
    changes: bool = False
    # Whether it has something to say of a cluster that does not answer, and so does not fail for one.
    reports_offline: bool = False
    # Returns what no two clusters may have in common, in words that follow their names. It may be empty.
    clash: Callable[[Run], str] | None = None


@dataclass
class Course:
    """What the first plan has laid out."""

    operation: str
    spanning: Spanning
    policy: rules.Policy
    # Every cluster's name, in the order of the stages.
    names: list[str]
    rounds: list[Round] = field(default_factory=list)


class Changed:
    """Marks a cluster in which an add-on has changed something."""


class Fleet:
    def __init__(self) -> None:
        self.course: Stored[Course] = Stored("fleet-course")
        self._members: Stored[Member] = Stored("fleet-members")
        self._stopped: Stored[str] = Stored("fleet-stopped")
        # Why an earlier play of this run, such as that of the servers, lets no further change begin.
        self.halted: Stored[str] = Stored("fleet-halted")

    def begin(self, course: Course, members: list[Member]) -> None:
        self._stopped.clear()
        self.course.put(course)
        for each in members:
            self.put(each)

    def member(self, name: str) -> Member:
        return self._members.get(name)

    def members(self) -> list[Member]:
        return list(map(self.member, self.course.get().names))

    def put(self, member: Member) -> None:
        self._members.put(member, member.name)

    def is_at_work(self, name: str) -> bool:
        member = self.member(name)
        return member.under_way and member.result not in (Result.FAILED, Result.OFFLINE)

    def fail(self, name: str, why: str) -> None:
        """Note a cluster's failure. Its first one is kept."""
        if (member := self.member(name)).result is not Result.FAILED:
            self.put(replace(member, result=Result.FAILED, detail=why))

    @contextmanager
    def apart(self, name: str) -> Iterator[None]:
        """Let whatever goes wrong in the block fail this cluster, and no other."""
        try:
            yield
        except KeelsonError as error:
            self.fail(name, str(error))
        except Exception as error:  # its text is not shown, since it may quote a secret
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{type(error).__name__} in {place.name}, line {place.lineno}"
            self.fail(name, f"The collection failed on it: {where}. Run it alone, with --limit, to see more.")

    @property
    def stopped(self) -> str:
        """Why no further round begins."""
        return self._stopped.find() or ""

    def open(self, number: int, in_play: Collection[str]) -> list[Member]:
        """End the round before, and return the clusters with which this one begins."""
        course, members = self.course.get(), self.close(in_play)
        coming = course.rounds[number]
        halted = self.halted.find() if course.spanning.changes else None
        if why := self.stopped or halted or rules.obstacle(members, coming, course.policy):
            self._stopped.put(why)
            return []
        own = map(self.member, coming.clusters)
        due = [each for each in own if (each.has_the_change if coming.is_check else each.result is Result.NOT_BEGUN)]
        for each in due:
            self.put(replace(each, under_way=True))
        return due

    def close(self, in_play: Collection[str]) -> list[Member]:
        """End the round that is under way, and return all clusters. One fails if a host of it has left the play."""
        members = self.members()
        for each in members:
            gone = [host for host in each.hosts if host not in in_play]
            ran = each.result not in (Result.FAILED, Result.OFFLINE, Result.HELD)
            if gone and ran:
                each.result, each.detail = Result.FAILED, f"{listed(gone)} left the play, as shown above."
            elif each.under_way and ran and RunState.of(each.hosts[0])[Changed].find():
                each.result, each.changed_at = Result.CHANGED, time.time()
            if each.under_way or (gone and ran):
                RunState.of(each.hosts[0])[Changed].clear()
                each.under_way = False
                self.put(each)
        return members

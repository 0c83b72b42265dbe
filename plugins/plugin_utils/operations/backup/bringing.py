# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Brings volumes out of a repository to their hosts, for a restore and for a move."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from ansible.utils.display import Display

from ....module_utils.errors import KeelsonError
from ....module_utils.files import is_in
from ....module_utils.node.backup.bundling import VOLUMES_PASSWORD
from ....module_utils.node.backup.restore import find_folders
from ....module_utils.node.volumes import placing, rest_server
from ....module_utils.parse import text
from ....module_utils.replies import Reply
from ....module_utils.wording import listed
from ...access import terminal
from ...model.calls import Call
from ...model.findings import Findings
from ...model.steps import Step
from ...run.planning import Run
from ...run.service import Service
from . import bundle
from .bundle import Backup
from .location import Location, passphrase
from .repository import Repository, RepositoryStages
from .s3 import for_server
from .storage import Storage


@dataclass
class Transfer:
    """One volume's way to a host."""

    claim: str
    volume: str
    # The Node that it was pinned to, and the inventory host that gets it.
    source: str
    host: str
    path: str
    snapshot: str = ""
    bytes: int = 0


@dataclass
class LastBackup:
    """Where to look for the files of a node that is gone."""

    folder: Location
    s3: dict[str, str]
    passphrase: str

    @classmethod
    def of(cls, run: Run) -> LastBackup | None:
        """Return the folder of k3s_backup_to, if that is set."""
        given = run.variables
        if not text(given["k3s_backup_to"]):
            return None
        folder = Location.parse(given["k3s_backup_to"], "k3s_backup_to", run.hosts)
        server = next(node for node in run.nodes if node.role == "server" and node.survey and node.selected)
        options = for_server(given["k3s_backup_s3"], server) if folder.bucket else {}
        return cls(folder, options, passphrase(given["k3s_backup_passphrase"]))


def arrivals_of(transfers: list[Transfer]) -> list[placing.Arrival]:
    """Return what one host is to restore. A volume in another's folder comes with that one."""
    found: list[placing.Arrival] = []
    for each in sorted(transfers, key=lambda each: len(each.path)):
        if not any(is_in(each.path, outer["path"]) for outer in found):
            found.append({"claim": each.claim, "path": each.path, "snapshot": each.snapshot, "bytes": each.bytes})
    return found


def copies_in(backup: Backup) -> list[dict[str, Any]]:
    """Return the manifest's rows of the volumes whose files the backup holds."""
    return [row for row in backup.manifest.get("volumes", []) if row.get("snapshot")]


def repository_of(
    backup: Backup, source: Location, s3: dict[str, str], place: Storage, wanted: Iterable[str]
) -> Repository:
    """Return the repository beside the bundle, once it is seen to have these snapshots."""
    location = source.parent / backup.manifest["repository"]
    present = place.look((location / "snapshots").path)["names"] or []
    if lacking := [row["claim"] for row in copies_in(backup) if row["snapshot"] in {*wanted} - {*present}]:
        raise KeelsonError(
            f"The files of {listed(lacking)} belong in {location}, which lacks them. Keep it beside the bundle."
        )
    return Repository(location, s3, backup.texts[VOLUMES_PASSWORD])


def check_folders(transfers: Iterable[Transfer], staying: Iterable[Transfer], findings: Findings) -> None:
    """Refuse to put a volume where another has its folder on the same host."""
    transfers = list(transfers)
    for one in transfers:
        for other in (*transfers, *staying):
            nested = is_in(one.path, other.path) or is_in(other.path, one.path)
            if one.host == other.host and one.source != other.source and nested:
                both = " and ".join(sorted([one.claim, other.claim]))
                findings.refuse(
                    "volumes", [], f"{both} would share a folder on {one.host}. Name another host in k3s_volumes_to."
                )


class BringingStages(RepositoryStages):
    def last_copies(self, wanted: LastBackup, ca: str, volumes: Collection[str]) -> list[dict[str, Any]]:
        """Return the manifests' rows of these volumes' newest copies, going back through the bundles."""
        place = self.storage(wanted.folder, wanted.s3)
        found: list[dict[str, Any]] = []
        names = bundle.by_cluster(place.look(wanted.folder.path)["names"] or []).get(bundle.cluster_id(ca), [])
        while names and (lacking := {*volumes} - {row["volume"] for row in found}):
            source = wanted.folder / names.pop()
            with tempfile.TemporaryDirectory(dir=self.workroom()) as work:
                place.get(source.path, f"{work}/fetched")
                backup = bundle.open_backup(f"{work}/fetched", str(source), wanted.passphrase, work)
            if rows := [row for row in copies_in(backup) if row["volume"] in lacking]:
                snapshots = [row["snapshot"] for row in rows]
                self.state[Repository].put(repository_of(backup, source, wanted.s3, place, snapshots))
            for row in rows:
                Display().warning(
                    f"{row['claim']} comes from the backup of {backup.manifest['created']}. What was written later "
                    f"is only on {row['node']}'s old disk."
                )
            found += rows
        return found

    def present(self, transfers: list[Transfer]) -> list[Transfer]:
        """Return those whose folders this host has."""
        found = self.call(find_folders, paths=[each.path for each in transfers])["present"]
        return [each for each in transfers if each.path in found]

    def make_room(self, transfers: list[Transfer], moving: bool = False) -> None:
        try:
            self.call(placing.check_space, arrivals=arrivals_of(transfers), moving=moving)
        except KeelsonError as error:
            raise KeelsonError(f"{self.host}: {error} No host was changed.") from None

    def bring(
        self, transfers: list[Transfer], data_dir: str, key: str = "", resuming: bool = False, verify: bool = False
    ) -> None:
        """Restore the volumes beside their folders on this host."""
        arrivals = arrivals_of(transfers)
        with self.access(data_dir, rest_server.READ, key) as access:
            self.call(placing.fetch, access=access, arrivals=arrivals, resuming=resuming, verify=verify)

    def swap(self, transfers: list[Transfer], stamp: str, end_pods_in: str | None = None) -> None:
        """Put what `bring` restored in place, and say where the present data went."""
        arrivals = arrivals_of(transfers)
        for folder in self.call(placing.place, arrivals=arrivals, stamp=stamp, end_pods_in=end_pods_in)["aside"]:
            terminal.show(f"Old data: {self.host}:{folder}")

    def until_done(self, wanted: Call[Reply], timeout: int | None = None) -> None:
        """Send the call until it waits for nothing, within k3s_timeout."""
        shared = self.progress.shared()
        Service(self.action.send_call, self.host, shared.timeout, shared.run).do(
            Step("after", "", wanted, timeout=timeout)
        )

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The stages of a backup that copy its volumes into their repository."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ....module_utils.errors import KeelsonError
from ....module_utils.node.volumes import rest_server, restic, taking
from ....module_utils.replies import Taken
from ....module_utils.wording import listed
from ...run.action import connection_trouble
from .repository import Repository, RepositoryStages
from .state import Job, Result


class CopyingStages(RepositoryStages):
    def create_repository(self) -> dict[str, Any]:
        """Create the repository if it is new, and clear what locks a killed prune left. A server does both."""
        job, served = self.state[Job].get(), self.state[Repository].get().served
        if served and (served["locked"] or not served["exists"]):
            try:
                with self.access(job.profile["data_dir"], rest_server.PRUNE) as access:
                    self.call(restic.prepare, access=access, create=not served["exists"])
            except KeelsonError as error:
                claims = listed(each["claim"] for each in self.state[Result].get().wanted)
                raise KeelsonError(f"The datastore is backed up, but not the volumes {claims}. {error}") from None
        return {}

    def copy(self) -> dict[str, Any]:
        """Take this host's volumes. A failure is only noted, so that the other hosts' are recorded."""
        job = self.state[Job].get()
        node, profile = next((name, profile) for name, (host, profile) in job.hosts.items() if host == self.host)
        folders = {each["claim"]: each["path"] for each in self.state[Result].get().wanted if each["node"] == node}
        try:
            with self.access(profile["data_dir"], rest_server.ADD) as access:
                taken = self.call(
                    taking.take,
                    access=access,
                    profile=profile,
                    folders=folders,
                    tag=restic.BUNDLE_TAG + job.name,
                    longest_pause=job.longest_pause,
                )
        except (KeelsonError, AnsibleConnectionFailure) as error:
            why = str(error) if isinstance(error, KeelsonError) else connection_trouble(error)
            taken = Taken(copies={}, failures=dict.fromkeys(folders, why), no_folder=[], spare=[], warnings=[])
        taken["copies"] = {claim: copy for claim, copy in taken["copies"].items() if claim in folders}
        taken["no_folder"] = [claim for claim in taken["no_folder"] if claim in folders]
        self.state[Taken].put(taken, self.host)
        return {"changed": bool(taken["copies"])}

    def prune_repository(self) -> dict[str, Any]:
        job, result = self.state[Job].get(), self.state[Result].get()
        if result.pruned:
            try:
                with self.access(job.profile["data_dir"], rest_server.PRUNE) as access:
                    self.call(restic.prune, access=access, oldest_kept=result.oldest_kept, spared=result.spared)
            except KeelsonError as error:
                return {"failure": f"The backup is stored, but the volumes of older ones were not pruned. {error}"}
        return {}

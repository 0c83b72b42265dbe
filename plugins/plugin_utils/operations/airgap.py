# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""airgap: fills k3s_airgap_dir on a machine that can reach the releases."""

from __future__ import annotations

import itertools
import os
from typing import Any

from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, text
from ..features.host.options import words
from ..inventory import table
from ..releases import restic
from ..releases.assets import architecture
from ..releases.folder import Folder, local_path
from ..releases.route import Routes
from ..releases.source import Source
from ..releases.version import Version, channel
from ..run.stages import BaseStages


class Stages(BaseStages):
    def fill(self, server: str) -> dict[str, Any]:
        """Fetch the release that this server's variables name. The server is not contacted."""
        given = self.action.variables.reader.clusters([server])[0].given(table.read_by("airgap"))
        folder = local_path(text(given.get("k3s_airgap_dir")))
        if not folder:
            raise KeelsonError("k3s_airgap_dir is not set. Name the folder to fill, as in -e k3s_airgap_dir=releases.")
        named = words(given.get("k3s_airgap_architectures"), "k3s_airgap_architectures")
        architectures = list(dict.fromkeys(map(architecture, named or table.TABLE["k3s_airgap_architectures"].default)))
        images = flag(table.value(given, "k3s_airgap_images"), "k3s_airgap_images")
        urls = [text(given.get(name)) for name in ("k3s_release_url", "k3s_channel_url")]
        source = Source(urls[0], urls[1], None, None, folder, self.action.environment)
        wanted = text(table.value(given, "k3s_version"))
        name = channel(wanted)
        version = source.resolve(name) if name else Version.parse(wanted)

        route = _route(text(given.get("k3s_airgap_from")), version)
        fetched = []
        for stop, arch in itertools.product(route, architectures):
            directory = os.path.join(folder, str(stop))
            try:
                fetched += source.fill(directory, stop, arch, images=images, write=not self.check_mode)
            except OSError as error:
                raise KeelsonError(f"Could not fill {directory}: {error.strerror}. Check k3s_airgap_dir.") from None
            if not self.check_mode:
                Folder(folder).assets(stop, arch)  # the checks that an install will make
        try:
            for arch in architectures:
                url, place = text(given.get("k3s_restic_url")), os.path.join(folder, restic.FOLDER)
                fetched += source.fill_restic(url, place, arch, write=not self.check_mode)
        except KeelsonError as error:
            Display().warning(f"The folder lacks restic, which only a backup of volumes needs. {error}")
        summary = {"folder": directory, "version": str(version), "architectures": architectures, "fetched": fetched}
        return {"changed": bool(fetched), "summary": {**summary, "route": list(map(str, route))}}


def _route(start: str, goal: Version) -> list[Version]:
    """Return the releases to fetch. The route that is safe for embedded etcd suits every datastore."""
    if not start:
        return [goal]
    try:
        running = Version.parse(start)
    except KeelsonError as error:
        raise KeelsonError(f"k3s_airgap_from must be the version that the servers run. {error}") from None
    if running > goal:
        raise KeelsonError(f"k3s_airgap_from is {running}, newer than the wanted {goal}, and k3s cannot go back.")
    return Routes(goal, etcd=True).stops(running) or [goal]

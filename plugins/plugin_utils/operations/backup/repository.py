# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The restic repository of a cluster's volumes, and the stages that bring it to a node through the controller."""

from __future__ import annotations

import bz2
import contextlib
import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ....module_utils.download import sha256_of
from ....module_utils.errors import KeelsonError, certain
from ....module_utils.node.volumes import relay, rest_server, restic
from ....module_utils.parse import text
from ....module_utils.partial import building, locked
from ....module_utils.replies import FoundRestic, Served
from ...access import crypto, ssh, terminal
from ...access.line import Line
from ...inventory.evaluation import plain
from ...releases.source import Source, architecture
from ...run import store
from . import s3
from .location import Location
from .remote import BackupStages

_SECONDS_BETWEEN_NEWS = 10


@dataclass
class Repository:
    location: Location
    s3: dict[str, str]
    password: str = field(repr=False)
    # The password with which a node may do each of the things that this run needs.
    logins: dict[str, str] = field(default_factory=dict, repr=False)
    # Once it is open: what was found, and the SSH options of its host, unless that is the controller.
    served: Served | None = None
    ssh_options: dict[str, Any] | None = field(default=None, repr=False)


def password_for(passphrase: str, cluster_id: str) -> str:
    """Derive the repository's password. Nodes get it, and it must not lead them to the passphrase."""
    salt = f"keelson.k3s volumes {cluster_id}".encode()
    return crypto.scrypt(passphrase.encode("utf-8", "surrogateescape"), salt, 2**18).hex()


def name_for(cluster_id: str, password: str) -> str:
    """Return the repository's name in the folder of backups. Another passphrase gives another repository."""
    return f"volumes-{cluster_id}-{hashlib.sha256(password.encode()).hexdigest()[:8]}"


class RepositoryStages(BackupStages):
    def open_repository(self, rights: list[str], key: str = "") -> dict[str, Any]:
        """Look at the repository and, if it is on this host, start its server."""
        found = self.state[Repository].get(key)
        found.logins = {right: secrets.token_hex(16) for right in rights}
        if found.location.host:
            connection = self._connection()
            found.ssh_options = connection and plain(connection.get_options())
            found.served = self.call(rest_server.start, folder=found.location.path, logins=found.logins)
        else:
            found.served = rest_server.look(_files(found), rest_server.ADD in rights)
        self.state[Repository].put(found, key)
        return {}

    def close_repository(self, key: str = "") -> dict[str, Any]:
        served = self.state[Repository].get(key).served
        if served and served["pid"]:
            with contextlib.suppress(KeelsonError, AnsibleConnectionFailure):  # it also ends by itself
                self.call(rest_server.stop, pid=served["pid"], port=served["port"])
        return {}

    def forget(self, snapshots: list[str]) -> None:
        """Delete these snapshots from the repository, whose host this is if it has one.

        A node has named them, so only those go that were made since the repository was opened.
        """
        found = self.state[Repository].get()
        earlier = certain(found.served)["snapshots"]
        snapshots = [each for each in {*snapshots} - {*earlier} if re.fullmatch("[0-9a-f]{64}", each)]
        if found.location.host:
            self.call(rest_server.forget, folder=found.location.path, snapshots=snapshots)
        else:
            files = _files(found)
            for each in snapshots:
                files.remove(f"snapshots/{each}")

    @contextlib.contextmanager
    def access(self, data_dir: str, right: str, key: str = "") -> Iterator[restic.Access]:
        """Give this host restic and a way to the repository, for the calls in the block."""
        found, own = self.state[Repository].get(key), self._restic(data_dir)
        served = certain(found.served)
        login, last_shown = found.logins[right], time.monotonic()

        def hear(line: str) -> None:
            nonlocal last_shown
            if line.startswith(login) and time.monotonic() - last_shown > _SECONDS_BETWEEN_NEWS:
                last_shown = time.monotonic()
                terminal.show(f"{self.host}:{line.removeprefix(login)}")

        with contextlib.ExitStack() as stack:
            line = stack.enter_context(contextlib.closing(Line(self._connection(), own["python"], hear)))
            port = line.port
            if found.location.host == self.host:
                port = served["port"]
            elif found.location.host:
                far = found.ssh_options and ssh.with_options(self.action.connection, found.ssh_options)
                other = Line(far, served["python"], hear, served["port"])
                line.join(stack.enter_context(contextlib.closing(other)))
            else:
                server = rest_server.Server(_files(found), found.logins)
                relay.start(server.serve_forever)
                line.lead_to(server.server_address[1])
            yield restic.Access(
                program=own["program"],
                data_dir=data_dir,
                password=found.password,
                port=port,
                user=right,
                login=login,
                news=line.news,
                locked=served["locked"] and right != rest_server.READ,
            )

    def _connection(self) -> Any:
        connection = self.action.connection
        return None if ssh.is_local(connection) else ssh.plain(connection, "Copying a volume")

    def _restic(self, data_dir: str) -> FoundRestic:
        """Return the host's restic, after sending it one if it has none."""
        found = self.call(restic.find, data_dir=data_dir)
        if found["program"]:
            return found
        arch, given = architecture(found["machine"]), self.action.variables
        program = os.path.join(store.folder(), f"restic-{arch}")
        with locked(f"{program}.lock", 3600):
            if not os.path.exists(program):
                mirror, folder, cache = (
                    text(given[f"k3s_{name}"]) for name in ("release_url", "airgap_dir", "cache_dir")
                )
                source = Source(mirror, None, folder, cache, store.folder(), self.action.environment)
                archive = source.restic(text(given["k3s_restic_url"]), arch)
                with bz2.open(archive) as packed, building(program, 0o600) as partial, open(partial, "wb") as file:
                    shutil.copyfileobj(packed, file)
        upload = self.upload(program)
        return self.call(restic.install, upload=upload, sha256=sha256_of(program) or "", data_dir=data_dir)


def _files(found: Repository) -> rest_server.Files:
    place = found.location
    return s3.BucketFiles(place.bucket, found.s3, place.path) if place.bucket else rest_server.FolderFiles(place.path)

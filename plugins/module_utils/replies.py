# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a node answers to each call but the survey, whose shape is in `wire`."""

from __future__ import annotations

from typing import Any, TypedDict

from .wire import Identity, Network


class Reply(TypedDict, total=False):
    """Empty if the work is done, and there is nothing to tell."""

    # The call is to be sent again, unless this is `final`.
    waiting_for: str
    final: bool
    warnings: list[str]


class Started(Reply, total=False):
    # When k3s started, and how often it has exited since.
    since: float
    crashes: int
    # Another run has changed its settings, so it was left alone.
    overtaken: bool


class Running(Reply, total=False):
    # The text of the config.yaml that k3s was last started with.
    config: str | None


class Readiness(Running, total=False):
    # Once the node is ready.
    identity: Identity
    # Until then.
    crashes: int


class Stopped(Reply, total=False):
    stopped: list[str]


class FailedStart(TypedDict):
    log: list[str]
    # What is wrong with the server that it joins.
    trouble: str | None


class RolledBack(TypedDict):
    # None if there was no configuration to return to.
    profile: dict[str, Any] | None


class PendingReboot(TypedDict):
    reason: str | None


class ConfigFile(TypedDict):
    sources: dict[str, Any]
    network: Network
    virtual_ip: str | None
    version_output: str | None


class MissingFiles(TypedDict):
    names: list[str]


class Uninstalled(Reply):
    # In check mode, what would be.
    removed: list[str]
    kept: list[str]


class File(Reply):
    path: str


class Compacted(Reply, total=False):
    # The datastore's size afterwards, with SQLite's log.
    bytes: int
    # Where the old data is.
    path: str


class Listing(TypedDict):
    is_file: bool
    # None if it is no folder.
    names: list[str] | None


class Folders(TypedDict):
    present: list[str]


class OldData(Reply):
    aside: list[str]


class FoundRestic(TypedDict):
    # Empty if the host has none that is new enough.
    program: str
    python: str
    machine: str


class Served(TypedDict):
    """A repository of volumes."""

    exists: bool
    locked: bool
    snapshots: list[str]
    # On a host: the server that has been started for it, and that host's Python.
    port: int
    pid: int
    python: str


class Copy(TypedDict):
    """A volume's files in a repository."""

    snapshot: str
    # `idle`, `paused`, `hook` or `live`, and the seconds of the pause.
    how: str
    pause: float
    # What it takes on its disk.
    bytes: int
    files: int


class Taken(TypedDict):
    """What became of a node's volumes, by their claims."""

    copies: dict[str, Copy]
    failures: dict[str, str]
    # Those that are a device or a single file.
    no_folder: list[str]
    # The snapshots that were only steps on the way.
    spare: list[str]
    warnings: list[str]


class Users(TypedDict):
    # The path of each in the API, by its UID.
    pods: dict[str, str]
    # How many of them their controllers keep up.
    lasting: int


class Tidied(TypedDict):
    # Empty if k3s has not been started.
    node: str


class Measured(TypedDict):
    # By folder.
    bytes: dict[str, int]


class Admitted(TypedDict):
    """The Nodes of a backup that are not among the hosts of its restore."""

    removed: list[str]
    absent: list[str]


class KeysStatus(TypedDict, total=False):
    """In k3s's own words, but for `unsupported`."""

    unsupported: bool
    enable: bool
    stage: str
    activekey: str
    hashmatch: bool
    hasherror: str


class KeyFile(TypedDict):
    text: str
    time: float


class Rewritten(TypedDict):
    count: int


class Verified(Reply):
    problems: list[str]
    # By node and check. None where the check was not made.
    results: dict[str, dict[str, bool | None]]
    image: str


class Collected(Reply):
    files: dict[str, str]
    # To be scrubbed from those.
    secrets: list[str]


class AdminCredentials(TypedDict, total=False):
    """The administrator's. Empty on a host that is no server yet."""

    ca: str
    certificate: str
    key: str
    address: str
    port: int
    # Added by the controller: whether it reaches the API without a tunnel.
    direct: bool


class Survival(TypedDict):
    # In Unix time, if it is known.
    last_write: int | None
    # Peer URLs.
    alive: list[str]

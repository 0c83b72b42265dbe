# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The shape of a survey, as a node sends it and the planner reads it."""

from __future__ import annotations

from typing import Any, TypedDict


class Cgroups(TypedDict):
    version: int
    controllers: list[str]


class System(TypedDict):
    machine: str
    machine_id: str
    clock: float
    cgroups: Cgroups


class Network(TypedDict):
    hostname: str
    # Whether each is `up`, and its `addresses`.
    interfaces: dict[str, dict[str, Any]]
    # At most one for each family.
    default_addresses: list[str]
    default_interface: str | None


class Route(TypedDict):
    to: str
    # The gateway, or empty.
    via: str
    interface: str


class Binary(TypedDict):
    # None if it does not run.
    version: str | None
    # Changes whenever the file is replaced.
    stamp: str


class Unit(TypedDict):
    path: str
    text: str | None
    wanted: str
    masked: bool
    # Whether it has all that this init system offers to keep k3s from starting without its data.
    guarded: bool


class Identity(TypedDict):
    """Which cluster the node's files belong to."""

    data_dir: str
    server_ca: str | None
    agent_ca: str | None
    token: str
    agent_password: str | None
    # `etcd` or `sqlite`, if the node has one on its disk.
    datastore: str | None
    etcd_name: str
    has_node_password: bool
    kubeconfig: str | None


class Member(TypedDict):
    """A member of etcd."""

    name: str
    url: str
    address: str
    learner: bool


class Datastore(TypedDict):
    """What a server's own datastore says of it, whether or not k3s runs."""

    # The files that servers share, by path under server/: the `sha256` and `time` of each on this disk.
    files: dict[str, dict[str, Any]]
    # The text of the file with the keys of secrets-encryption.
    keys: str | None
    # The datastore's copy of those files, which the token opens. Empty if it has none, or cannot be read.
    sealed: dict[str, str]
    # As this member knows them, which may be out of date.
    members: list[Member]
    # etcd has told this member that it was removed.
    removed: bool
    # A run began the move from SQLite to etcd, and k3s did not finish it.
    move_cut_short: bool
    # etcd is in use, but this cluster's SQLite file was never moved into it.
    left_in_sqlite: bool


class _Sized(TypedDict):
    bytes: int
    # The kinds that etcd has raised, on any member.
    alarms: list[str]


class Usage(_Sized, total=False):
    """How large a server's datastore is. Of an etcd member that does not answer, only its file's part is known."""

    # Without the free pages.
    used_bytes: int
    has_leader: bool
    leads: bool
    # Of SQLite: its write-ahead log, and the revisions since the last one that was compacted.
    log_bytes: int
    compaction_lag: int


class Prospect(TypedDict):
    """What `compact` would make of a server's datastore."""

    # Without old revisions and free pages, where that was worked out.
    compacted_bytes: int | None
    # Why its disks lack the room for that.
    no_room: str | None
    # An earlier run has stopped k3s, and did not see it ready again.
    unfinished: bool


class Registered(TypedDict):
    """A Node object."""

    name: str
    server: bool
    ready: bool
    cordoned: bool
    provider_id: str
    labels: dict[str, str]
    taints: list[dict[str, str]]
    # The collection's own.
    annotations: dict[str, str]
    version: str
    machine_id: str
    addresses: list[str]
    # What k3s says that it was started with, as the JSON of its annotations, or empty.
    node_args: str
    node_env: str


class Volume(TypedDict):
    """A PersistentVolume."""

    name: str
    # As NAMESPACE/NAME, or empty. A Released volume still names the claim that it had.
    claim: str
    phase: str
    # What becomes of it when its claim goes: `Delete` or `Retain`.
    policy: str
    storage_class: str
    # The folder of a `local` or `hostPath` volume, and the one Node that it is pinned to. Either may be empty.
    path: str
    node: str


class Move(TypedDict):
    """A volume whose files have been copied from one Node to another."""

    volume: Volume
    source: str
    node: str


class Rejoin(TypedDict):
    """What a host was before it gave up its place."""

    # The fields of its Profile, the name of its Node, and that of its etcd member or nothing.
    profile: dict[str, Any]
    node: str
    member: str
    # Its node-name from now on.
    name: str
    # Whether it is the only server, and so keeps its data; and whether it is ready to start anew.
    alone: bool
    left: bool


class Storage(TypedDict):
    """The folders of local-path's volumes on a host."""

    # Each with its size, where that was measured.
    folders: dict[str, int | None]
    # Before a removal: the paths that an uninstall deletes, and the mounts and links in them that it leaves.
    removed: list[str]
    kept: list[str]


class Holder(TypedDict):
    """Something in the cluster that holds data: a Namespace, a claim, a volume, a CRD with objects, or a release."""

    kind: str
    # As k3s_delete_data names it.
    name: str
    # The one that it lives in, or empty.
    namespace: str
    # Of a claim or a volume, as Kubernetes writes it, or empty.
    size: str
    # When it was made, as Kubernetes writes it, or empty.
    created: str
    # The object whose deletion takes it along, as [group, kind, namespace, name]: itself, or its topmost owner.
    # For a release that is its HelmChart. The namespace is empty for a kind that has none.
    object: list[str]
    # The Addon that applied that object, and the release that would delete it, by its `name`. Either may be empty.
    addon: str
    release: str


class DeprecatedApi(TypedDict):
    name: str
    # The first minor of Kubernetes that lacks it.
    removed_in: int


class Ailing(TypedDict):
    """A workload that has too few ready pods."""

    name: str
    ready: int
    wanted: int
    # None while nothing shows but that its pods are starting.
    cause: str | None


class Dns(TypedDict):
    # Where k3s's own CoreDNS has a ready pod.
    nodes: list[str]
    spare: bool


class Cost(TypedDict):
    """What a drain of any of these nodes means for a workload, or meets in a disruption budget."""

    # `outage`, `pinned` (an outage that no replica can avoid), `local_data`, `memory_data`, `budget`,
    # `budgets` (several that select one pod), or `last_try` (a Job that may not fail again).
    kind: str
    name: str
    nodes: list[str]
    # Those of one of its pods.
    labels: dict[str, str]


class Violation(TypedDict):
    """A workload that the restricted Pod Security standard refuses in some minor of Kubernetes."""

    namespace: str
    workload: str
    # Each with the first minor that allows it.
    fields: dict[str, int]


class LiveCluster(TypedDict, total=False):
    """The cluster as a running server sees it. A part that it could not read is left out."""

    settings: dict[str, Any]
    members: list[Member]
    nodes: list[Registered]
    volumes: list[Volume]
    # Only before a removal.
    moves: list[Move]
    # Empty if the collection has applied no manifest, and disables none that k3s has applied.
    holders: list[Holder]
    packaged: list[Ailing]
    dns: Dns
    # These three are read only when the operation needs them.
    costs: list[Cost]
    violations: list[Violation]
    # Beside `violations`: whether the standard is in force already.
    enforces_pod_security: bool
    workloads: list[Ailing]
    # Those that this server's apiserver was asked for.
    deprecated_apis: list[DeprecatedApi]


class Certificates(TypedDict):
    clock: float
    entries: list[dict[str, Any]]
    # That of k3s, if it is known.
    version: str | None


class CertificateScan(Certificates):
    """A node's certificates, on its disk and on its ports."""

    role: str
    # Whether an interrupted renewal still owes a restart, and whether the node's etcd member has a leader.
    owed: bool
    etcd_up: bool


class _Surveyed(TypedDict):
    system: System
    network: Network
    # The TCP ports that are taken, each with its program.
    listeners: dict[str, str]
    binary: Binary | None
    # The fields of init_system.systemd.State.
    service: dict[str, Any]
    services: list[dict[str, Any]]
    # The service that another tool set up.
    foreign: dict[str, Any] | None
    unit: Unit
    sources: dict[str, Any]
    record: dict[str, Any]
    # The fields of profile.Profile.
    profile: dict[str, Any] | None
    identity: Identity
    token_files: dict[str, str | None]
    files: dict[str, bool]
    certificates: dict[str, Any]
    backups: dict[str, Any]
    host: dict[str, Any]
    contents: dict[str, Any]
    storage: Storage
    # What the node waits for, or None if it is ready.
    not_ready_reason: str | None
    cluster: LiveCluster


class Survey(_Surveyed, total=False):
    # The seconds since a run last changed it, if one has.
    changed_ago: float | None
    # The name of its Node, once it has a profile.
    registered_name: str
    # Those of flannel's links that are gone, once it has a profile.
    lost_links: list[str]
    # All but the default ones, and only on a host that has never been in a cluster.
    routes: list[Route]
    # Only on a server.
    datastore: Datastore
    # Only on an etcd member that is not ready: how much of etcd's log its file holds, or 0 if that cannot be read.
    applied: int
    # Only for `status` and `compact`, or if the server is not ready. The prospect is added for `compact`.
    usage: Usage
    prospect: Prospect
    # Added by the controller: how far the node's clock is ahead of its own, at least and at most.
    clock_offset: list[float]
    # Added for a renewal.
    scan: CertificateScan
    # For `status`, and for a reboot that is made only if needed: why one is needed, if it is.
    pending_reboot: str | None

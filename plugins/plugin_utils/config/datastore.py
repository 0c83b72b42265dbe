# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where a server keeps the cluster, and the rules for snapshots, S3, reset and restore."""

from __future__ import annotations

import re

from ...module_utils.parse import go_duration
from ..releases import history
from . import cron
from .node import Node, has_token, is_url
from .options import OPTIONS
from .problems import quote
from .review import Review

_SCHEMES = (
    "postgres",
    "postgresql",
    "mysql",
    "http",
    "https",
    "unix",
    "unixs",
    "nats",
    "jetstream",
    "sqlite",
    "litestream",
    "memory",
    "t4",
)
_S3_KEYS = tuple(key for key in OPTIONS if key.startswith("etcd-s3-"))


def etcd_marker(data_dir: str) -> str:
    return f"{data_dir}/server/db/etcd/member/wal"


def token_path(data_dir: str) -> str:
    return f"{data_dir}/server/token"


def review_datastore(review: Review, node: Node) -> str:
    """Check the datastore's settings, and return sqlite, etcd or external."""
    _check_endpoint(review)
    _check_reset(review, node)
    _check_snapshots(review)
    datastore = _datastore(review, node)
    # A server that is to join others has etcd, even while its token is not known.
    has_snapshots = datastore == "etcd" or (review.given("server") and not review["datastore-endpoint"])
    _check_s3(review, has_snapshots)
    if not has_snapshots:
        _check_no_snapshots(review, datastore)
    return datastore


def _datastore(review: Review, node: Node) -> str:
    endpoint = review["datastore-endpoint"]
    if review.files.get(etcd_marker(node.data_dir)):
        if endpoint:
            review.warn("datastore-endpoint has no effect, since this server already holds embedded etcd data.")
        return "etcd"
    if endpoint:
        # Without a scheme, k3s takes the endpoint for the name of an SQLite file.
        return "sqlite" if endpoint.startswith("sqlite://") or "://" not in endpoint else "external"
    return "etcd" if review["cluster-init"] or (review["server"] and has_token(review)) else "sqlite"


def _check_endpoint(review: Review) -> None:
    if review["disable-etcd"] and not review.given("server"):
        message = "disable-etcd needs server, the URL of a server that does run etcd. Set it, or remove disable-etcd."
        review.refuse("datastore", "disable-etcd", message)
    if bool(review["datastore-certfile"]) != bool(review["datastore-keyfile"]):
        review.warn("datastore-certfile and datastore-keyfile work only as a pair, and one is missing.")
    endpoint = review["datastore-endpoint"]
    if not endpoint:
        return
    if "://" not in endpoint or endpoint.partition("://")[0] not in _SCHEMES:
        message = (
            "datastore-endpoint does not start with a scheme that k3s knows. "
            "Start it with postgres://, mysql:// or, for etcd, https://."
        )
        review.refuse("datastore-scheme", "datastore-endpoint", message)
    if review["cluster-init"]:
        review.warn("cluster-init has no effect, since datastore-endpoint is set.")
    for key in ("disable-etcd", "disable-apiserver"):
        if review[key]:
            message = f"{key} works only with embedded etcd, but datastore-endpoint is set. Remove one of them."
            review.refuse_from(history.SPLIT_ROLES_NEED_ETCD, "datastore", key, message)


def _check_reset(review: Review, node: Node) -> None:
    path = review["cluster-reset-restore-path"]
    if not review["cluster-reset"]:
        if path and "cluster-reset" not in review.broken:
            message = f"cluster-reset-restore-path ({quote(path)}) needs cluster-reset. Set both or neither."
            review.refuse("reset", "cluster-reset-restore-path", message)
        return
    review.warn("cluster-reset and its restore path are not written to the file, where they would act at every start.")
    if review["server"] and review.has(history.RESET_REFUSES_SERVER):
        review.refuse("reset", "cluster-reset", "cluster-reset cannot be used while server is set. Remove server.")
    if path and review.has(history.RESTORE_NEEDS_TOKEN) and not review.given("token", "cluster-secret"):
        stored = token_path(node.data_dir)
        if not review.files.get(stored):
            message = (
                f"A restore needs the snapshot's token, in token or in {stored}; token-file does not count. Set token."
            )
            review.refuse("reset", "token", message)


def _check_snapshots(review: Review) -> None:
    if review["etcd-disable-snapshots"] and not review["cluster-reset"]:
        if review["etcd-s3"]:
            review.warn("etcd-disable-snapshots makes k3s ignore the S3 settings too.")
        return
    key = "etcd-snapshot-schedule-cron"
    if key in review.settings and (fault := cron.fault(review[key])):
        message = f"{key} is {quote(review[key])}, so k3s would silently take no snapshots: {fault}. Correct it."
        review.refuse("cron", key, message)
    if review["etcd-snapshot-retention"] < 1:
        review.warn("etcd-snapshot-retention is below 1, so old snapshots are never deleted.")
    for key in ("etcd-snapshot-reconcile-interval", *(["etcd-s3-timeout"] if review["etcd-s3"] else [])):
        if (
            key in review.settings
            and (go_duration(review[key]) or 0) <= 0
            and review.has(history.POSITIVE_SNAPSHOT_TIMES)
        ):
            review.refuse("value", key, f"{key} is {quote(review[key])}, but k3s needs more than 0s. Raise it.")


def _check_no_snapshots(review: Review, datastore: str) -> None:
    asked = [key for key in ("etcd-s3", "etcd-snapshot-schedule-cron") if review.settings.get(key)]
    if not asked or review["etcd-disable-snapshots"]:
        return
    if datastore == "external":
        found, way_out = "is external", "back the database up with its own tools"
    else:
        found, way_out = "is SQLite", "schedule keelson.k3s.backup; or set cluster-init: true to move to etcd"
    message = (
        f"k3s takes snapshots only of embedded etcd, and the datastore {found}, so it would take none. "
        f"Remove {' and '.join(asked)}, and {way_out}."
    )
    review.refuse("s3", asked[0], message)


def _check_s3(review: Review, has_snapshots: bool) -> None:
    given = [key for key in _S3_KEYS if key in review.settings and review[key] != (OPTIONS[key].default or False)]
    if not review["etcd-s3"]:
        # Without etcd, these keys can only be meant for k3s_backup_s3 to inherit.
        if "etcd-s3-config-secret" in given or ("etcd-s3-bucket" in given and has_snapshots):
            review.warn("The etcd-s3-* keys have no effect without etcd-s3: true.")
        return
    others = [key for key in given if key not in ("etcd-s3-config-secret", "etcd-s3-retention")]
    if review["etcd-s3-config-secret"] and others:
        message = f"k3s ignores etcd-s3-config-secret when {others[0]} is set too. Keep all S3 settings in one place."
        review.refuse("s3", "etcd-s3-config-secret", message)
    elif not review.given("etcd-s3-bucket", "etcd-s3-config-secret"):
        review.refuse(
            "s3", "etcd-s3-bucket", "etcd-s3 is on with no bucket, so every upload would fail. Set etcd-s3-bucket."
        )
    endpoint, proxy, lookup = (review[f"etcd-s3-{name}"] for name in ("endpoint", "proxy", "bucket-lookup-type"))
    if re.search("[/@]", endpoint.removesuffix("/")) or not is_url(f"https://{endpoint}", ("https",)):
        message = (
            f"etcd-s3-endpoint is {quote(endpoint)}, so every upload would fail. Write host or host:port, "
            "and set etcd-s3-insecure for HTTP."
        )
        review.refuse("s3", "etcd-s3-endpoint", message)
    if proxy and proxy != "none" and not is_url(proxy, ("http", "https", "socks5", "socks5h")):
        message = "etcd-s3-proxy lacks a scheme or a host, so every upload would fail. Write http://host:port, or none."
        review.refuse("s3", "etcd-s3-proxy", message)
    if lookup not in (None, "auto", "dns", "path"):
        message = f"etcd-s3-bucket-lookup-type is {quote(lookup)}, which k3s ignores. Use auto, dns or path."
        review.refuse("s3", "etcd-s3-bucket-lookup-type", message)

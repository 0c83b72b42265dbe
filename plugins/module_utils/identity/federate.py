# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sets up Workload Identity on a cluster whose servers already sign tokens as the issuer."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ..errors import KeelsonError
from ..files import write_file
from ..kube.client import Kind, locate
from ..kube.objects import Object, dig, key, ref
from ..kube.rollout import not_ready_reason
from ..kube.sync import Session
from . import crds, federation, migration, webhook
from .inspection import take_snapshot
from .install import make_namespace
from .successor import Successor

_CONFIGURATION = Kind(f"{webhook.ADMISSION}/v1", "MutatingWebhookConfiguration")
_FILES_VERSION = 1


def set_up(session: Session, wanted: Successor) -> Object:
    _check_issuer(session, wanted.issuer)
    keys = federation.jwks(session.client.rest.send("GET", f"/{federation.JWKS_PATH}", what="the tokens' public keys"))
    moves = plan_migration(session, wanted)
    credentials = federation.credentials(wanted.issuer, [*wanted.trusts, *moves.trusts])
    session.warnings.extend(federation.overfull(each["client_id"] for each in credentials))
    result = {
        "issuer": wanted.issuer,
        "discovery": federation.discovery(wanted.issuer),
        "jwks": keys,
        "federated_credentials": credentials,
        "migration": moves.workloads,
    }
    if wanted.output_dir:
        write_files(session, wanted.output_dir, result)
    deploy(session, wanted)
    return result


def _check_issuer(session: Session, issuer: str) -> None:
    present = session.client.rest.send("GET", f"/{federation.DISCOVERY_PATH}", what="the tokens' issuer").get("issuer")
    if present == issuer:
        return
    said = f"The cluster signs its tokens as {present}, not {issuer}."
    if not session.check_mode:
        raise KeelsonError(
            f"{said} Nothing was changed. Set workload_identity_enabled to true for all servers in the inventory, "
            "and run site.yml or the role k3s_server, which change the issuer one server at a time."
        )
    session.warnings.append(f"{said} With workload_identity_enabled, a real run of site.yml changes that first.")


def plan_migration(session: Session, wanted: Successor) -> migration.Migration:
    if not session.client.serves(crds.KINDS[crds.BINDING]):
        return migration.Migration()
    snapshot, _ = take_snapshot(session.client, None)
    return migration.derive(snapshot, [*session.client.items(Kind("v1", "ServiceAccount")), *wanted.accounts])


def deploy(session: Session, wanted: Successor) -> None:
    """Apply the annotated ServiceAccounts, and the webhook unless someone else has installed it."""
    for namespace in sorted({key(account)[0] for account in wanted.accounts}):
        make_namespace(session, namespace, {})
    for account in wanted.accounts:
        session.ensure(account)
    bundle = None
    for configuration in session.client.items(_CONFIGURATION):
        for hook in configuration.get("webhooks") or []:
            if hook["name"] == webhook.HOOK and not session.owns(configuration):
                session.warnings.append(f"The webhook {ref(configuration)} was installed by other means, and is kept.")
                return
            if hook["name"] == webhook.HOOK:
                bundle = dig(hook, "clientConfig", "caBundle")
    make_namespace(session, webhook.NAMESPACE, {"pod-security.kubernetes.io/enforce": "restricted"})
    *_, deployment = [session.ensure(each) for each in webhook.manifests(wanted, bundle)]
    if wanted.wait:
        session.wait(lambda: not_ready_reason(session.client, *locate(deployment)), wanted.timeout, "the webhook")


def write_files(session: Session, folder: str, result: Object) -> None:
    files = {
        f"public/{federation.DISCOVERY_PATH}": result["discovery"],
        f"public/{federation.JWKS_PATH}": result["jwks"],
        "federated-credentials.json": {"version": _FILES_VERSION, "credentials": result["federated_credentials"]},
        "migration.json": {"version": _FILES_VERSION, "workloads": result["migration"]},
    }
    root = Path(os.path.abspath(os.path.expanduser(folder)))
    try:
        earlier = _earlier_issuer(root / "public" / federation.DISCOVERY_PATH)
        if earlier not in (None, result["issuer"]):
            raise KeelsonError(
                f"{root} holds the documents of another issuer, {earlier}. Nothing in it was changed. Give each "
                "cluster its own workload_identity_output_dir; if this cluster's issuer has changed, empty the folder."
            )
        for name, content in files.items():
            _write(session, root / name, (json.dumps(content, indent=2) + "\n").encode())
    except OSError as error:
        raise KeelsonError(
            f"Could not read {error.filename}: {error.strerror}. Set workload_identity_output_dir to another folder."
        ) from None


def _earlier_issuer(path: Path) -> object:
    try:
        return dig(json.loads(path.read_bytes()), "issuer")
    except (FileNotFoundError, ValueError):
        return None


def _write(session: Session, path: Path, content: bytes) -> None:
    if path.is_file() and path.read_bytes() == content:
        return
    if not session.check_mode:
        write_file(str(path), content, 0o644)
    session.actions.append(f"wrote {path}")

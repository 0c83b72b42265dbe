"""Workload Identity's documents, credentials and migration list."""

import json
import re

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.identity import (
    federate,
    federation,
    migration,
    successor,
    webhook,
)
from ansible_collections.keelson.k3s.plugins.module_utils.identity.diagnosis import Snapshot
from ansible_collections.keelson.k3s.plugins.module_utils.identity.federation import Trust
from ansible_collections.keelson.k3s.plugins.module_utils.identity.values import checked
from ansible_collections.keelson.k3s.plugins.module_utils.kube.sync import Session

from tests.unit.identity.samples import CLIENT, OTHER_CLIENT, TENANT, binding, deployment, identity, pod, thing

URL = "https://oidc.example/k3s"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"issuer": None}, "issuer is missing"),
        ({"issuer": "http://oidc.example"}, "not a plain https URL"),
        ({"issuer": f"{URL}?sig=hush"}, "not a plain https URL"),
        ({"issuer": f"{URL}/.well-known/openid-configuration"}, "the address of a document"),
        ({"issuer": "https://kubernetes.default.svc"}, "cannot reach"),
        ({"service_accounts": [{"name": "a", "client_id": CLIENT, "token_expiration": 60}]}, "from 3600 to 86400"),
        ({"service_accounts": [{"name": f"a{n}", "client_id": CLIENT} for n in range(21)]}, "would need 21"),
    ],
)
def test_refusals(given, words):
    with pytest.raises(KeelsonError, match=words) as caught:
        checked(successor.read, {"issuer": URL, "tenant_id": TENANT, **given}, "", successor.KEYS)
    assert "hush" not in str(caught.value)


def test_a_mirror_also_gives_the_sidecars_images():
    def images(**given):
        wanted = checked(successor.read, {"issuer": URL, "tenant_id": TENANT, "images": given}, "", successor.KEYS)
        (container,) = webhook.manifests(wanted, None)[-1]["spec"]["template"]["spec"]["containers"]
        return {each["name"]: each["value"] for each in container["env"] if each["name"].startswith("PROXY")}

    folder = "r.example/oss/azure/workload-identity"
    assert images(registry="r.example") == {
        "PROXY_IMAGE": f"{folder}/proxy:v1.6.0",
        "PROXY_INIT_IMAGE": f"{folder}/proxy-init:v1.6.0",
    }
    assert images(registry="") == images(webhook="r.example/webhook:1") == {}


def test_the_issuer_keeps_its_final_slash():
    assert federation.issuer(f" {URL}/\r\n") == f"{URL}/"
    assert {federation.discovery(url)["jwks_uri"] for url in (URL, f"{URL}/")} == {f"{URL}/openid/v1/jwks"}


def test_only_the_public_parts_of_rsa_keys_are_published():
    curve = {"kty": "EC", "kid": "c", "x": "x"}
    (key,) = federation.jwks({"keys": [curve, {"kty": "RSA", "kid": "k", "n": "n", "e": "AQAB", "d": "private"}]})[
        "keys"
    ]
    assert key == {"use": "sig", "kty": "RSA", "kid": "k", "alg": "RS256", "n": "n", "e": "AQAB"}
    with pytest.raises(KeelsonError, match="no RSA key"):
        federation.jwks({"keys": [curve]})


def test_credentials_have_distinct_names_that_azure_takes():
    accounts = [("a-b", "c"), ("a", "b-c"), ("a", "b.c"), ("a", "b.c"), ("a", "x" * 200), ("a", "x" * 201)]
    names = [each["name"] for each in federation.credentials(URL, [Trust(*each, CLIENT) for each in accounts])]
    assert len(set(names)) == len(names) == 5
    assert all(re.fullmatch(r"[A-Za-z0-9][-\w]{2,119}", name) for name in names)


def test_files_are_written_once_and_never_over_another_clusters(tmp_path):
    def write(url, check=False):
        session = Session(None, "workload_identity", check)
        documents = {"discovery": federation.discovery(url), "jwks": {"keys": [url]}}
        result = {"issuer": url, "federated_credentials": [], "migration": [], **documents}
        federate.write_files(session, str(tmp_path), result)
        return len(session.actions)

    assert (write(URL, check=True), list(tmp_path.iterdir())) == (4, [])
    assert (write(URL), write(URL)) == (4, 0)
    with pytest.raises(KeelsonError, match="another issuer"):
        write("https://other.example")
    assert json.loads((tmp_path / "public/openid/v1/jwks").read_text()) == {"keys": [URL]}


def test_migration():
    replica = pod("shop/cart-5d-x", "web")
    replica["metadata"]["labels"]["pod-template-hash"] = "5d"
    replica["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "cart-5d", "controller": True}]
    operated = pod("shop/db-0", "web", serviceAccountName="shared")
    operated["metadata"]["ownerReferences"] = [{"kind": "Database", "name": "db", "controller": True}]
    nightly = {"jobTemplate": {"spec": deployment("x/y", "sp", serviceAccountName="shared")["spec"]}}
    snapshot = Snapshot(
        identities=[identity("central/web"), identity("shop/sp", type=1, clientID=OTHER_CLIENT, tenantID=TENANT)],
        bindings=[binding("central/web", "web", "web"), binding("shop/sp", "sp", "sp")],
        workloads=[
            deployment("shop/cart", "web"),
            deployment("shop/plain"),
            thing("batch/v1", "CronJob", "shop/nightly", nightly),
        ],
        pods=[replica, operated],
    )
    moves = migration.derive(
        snapshot, [thing("v1", "ServiceAccount", f"shop/{name}", {}) for name in ("cart", "shared")]
    )
    cart, database, job = moves.workloads
    assert (cart["kind"], cart["service_account"], cart["identities"]) == ("Deployment", "cart-2", ["central/web"])
    assert cart["changes"][0].startswith("Set serviceAccountName to cart-2")
    assert 'Add the pod label azure.workload.identity/use: "true".' in cart["changes"]
    assert (database["kind"], database["name"]) == ("Database", "db")
    assert f"Name {OTHER_CLIENT} in the code" in " ".join(job["changes"])
    found = federation.credentials(URL, moves.trusts)
    assert [(each["client_id"], each["subject"].split(":")[3], each.get("identity_name")) for each in found] == [
        (CLIENT, "cart-2", "web"),
        (CLIENT, "shared", "web"),
        (OTHER_CLIENT, "shared", None),
    ]
    annotated = thing(
        "v1", "ServiceAccount", "shop/cart-2", {}, annotations={"azure.workload.identity/client-id": CLIENT}
    )
    again = migration.derive(snapshot, [thing("v1", "ServiceAccount", "shop/cart", {}), annotated])
    assert again.workloads[0]["service_account"] == "cart-2"

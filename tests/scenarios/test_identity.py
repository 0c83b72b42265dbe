"""Both identity roles through site.yml, on a real token issuer."""

import base64
import hashlib
import json

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.scenarios.driver import CONFIG, Site, changes, flat
from tests.unit.identity.samples import AZURE, CLIENT, PASSWORD, TENANT, bound, declared, vm_id

ISSUER = "https://oidc.lab.example/k3s/"
AUDIENCE = "api://AzureADTokenExchange"


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


def post(site, path, kind, spec):
    body = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": kind, "spec": spec})
    return json.loads(site.kubectl("create", "--raw", path, "-f", "-", input=body))["status"]


def issue(site, account, **spec):
    return post(site, f"/api/v1/namespaces/shop/serviceaccounts/{account}/token", "TokenRequest", spec)["token"]


def accepted(site, token):
    review = post(site, "/apis/authentication.k8s.io/v1/tokenreviews", "TokenReview", {"token": token})
    return review.get("authenticated", False)


def verified_claims(token, jwks):
    """As Entra ID checks a token: with nothing but the published keys."""
    header, claims, signature = token.split(".")
    (key,) = (each for each in jwks["keys"] if each["kid"] == json.loads(decode(header))["kid"])
    public = rsa.RSAPublicNumbers(*(int.from_bytes(decode(key[part]), "big") for part in "en")).public_key()
    public.verify(decode(signature), f"{header}.{claims}".encode(), padding.PKCS1v15(), hashes.SHA256())
    der = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    assert decode(key["kid"]) == hashlib.sha256(der).digest()
    return json.loads(decode(claims))


@pytest.mark.long
def test_from_mic_to_workload_identity(lab_up, release, tmp_path):
    site = Site(lab_up("server-1"), ["server-1"])
    site.variables = {
        "mic_identity_enabled": "yes",
        "mic_identity_azure": AZURE,
        # As a survey gives them. The lab has no images, so nothing is waited for.
        "mic_identity_identities": yaml.safe_dump([declared("web", "shop")]).replace("\n", "\r\n"),
        "mic_identity_bindings": bound("web", "shop"),
        "mic_identity_replicas": "",
        "mic_identity_wait": "false",
        "workload_identity_wait": "false",
        "workload_identity_issuer": ISSUER,
        "workload_identity_tenant_id": TENANT,
        "workload_identity_output_dir": tmp_path,
        "workload_identity_service_accounts": [{"name": "api", "namespace": "shop", "client_id": CLIENT}],
        # Such a release takes one issuer only, so it must be founded with it.
        "workload_identity_enabled": Version.parse(release.version) < Version(1, 23, 6),
    }
    output = site.run("-vvv", "--diff")
    assert "aadpodidentity-admin-secret" in output
    assert PASSWORD not in output
    assert base64.b64encode(PASSWORD.encode()).decode() not in output
    provider_id = f"azure://{vm_id('server-1')}"
    config = yaml.safe_load(site.lab.hosts["server-1"].run(f"cat {CONFIG}").stdout)
    assert f"provider-id={provider_id}" in config["kubelet-arg"]
    assert site.get("nodes")["server-1"]["spec"]["providerID"] == provider_id
    labelled = "--labels=aadpodidbinding=web"
    site.kubectl("run", "cart", "--namespace=shop", "--image=cart", labelled)
    earlier = issue(site, "default")

    site.variables["workload_identity_enabled"] = True
    assert "too late" not in flat(site.run())
    assert accepted(site, earlier)
    assert accepted(site, issue(site, "api"))
    discovery = json.loads((tmp_path / "public/.well-known/openid-configuration").read_text())
    assert discovery["jwks_uri"] == f"{ISSUER}openid/v1/jwks"
    jwks = json.loads((tmp_path / "public/openid/v1/jwks").read_text())
    claims = verified_claims(issue(site, "api", audiences=[AUDIENCE]), jwks)
    own, derived = json.loads((tmp_path / "federated-credentials.json").read_text())["credentials"]
    assert (claims["iss"], claims["sub"], claims["aud"]) == (discovery["issuer"], own["subject"], own["audiences"])
    assert claims["iss"] == own["issuer"] == ISSUER
    assert (derived["subject"], derived["identity_name"]) == ("system:serviceaccount:shop:cart", "web")

    assert changes(site.run()) == {}

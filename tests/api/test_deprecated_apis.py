"""A real apiserver tells which of its APIs that are to be removed have been asked for."""

from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.api import Api
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import deprecated_apis
from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile

from tests.api.server import OLDEST, eventually


@pytest.fixture
def profile(cluster, tmp_path):
    profile = Profile("server", "s1", data_dir=str(tmp_path), https_port=cluster.port)
    tls = Path(profile.tls_dir)
    tls.mkdir(parents=True)
    (tls / "server-ca.crt").write_text(cluster.authority.pem)
    for ending, text in zip((".crt", ".key"), cluster.authority.issue("admin", ["system:masters"])):
        (tls / f"client-admin{ending}").write_text(text)
    return profile


def test_an_api_is_named_once_it_was_asked_for_and_only_if_it_is_to_be_removed(cluster, profile):
    cron_jobs = {"name": "cronjobs of batch/v1beta1", "removed_in": 25}
    assert cron_jobs not in deprecated_apis.collect(profile)
    Api.as_admin(profile).get("/apis/batch/v1beta1/cronjobs")
    Api.as_admin(profile).get("/api/v1/componentstatuses")
    found = deprecated_apis.collect(profile)
    assert (cron_jobs in found) is (cluster.version == OLDEST)
    assert [api for api in found if "componentstatuses" in api["name"]] == []


@pytest.mark.parametrize("cluster", [OLDEST], indirect=True)
def test_an_api_that_k3s_itself_uses_is_named_only_for_anothers_object(cluster, profile):
    def named():
        return {each["name"].partition(" ")[0] for each in deprecated_apis.collect(profile)} & watched

    api, roles = Api.as_admin(profile), "/apis/rbac.authorization.k8s.io/v1beta1/clusterroles"
    watched = {"clusterroles", "ingresses", "podsecuritypolicies"}
    # The garbage collector watches every kind.
    eventually(lambda: 'removed_release="1.25",resource="podsecuritypolicies"' in api.text("/metrics"))
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    try:
        for addon, expected in (("coredns", set()), ("keelson-shop", {"clusterroles"})):
            metadata = {"name": f"of-{addon}", "annotations": {"objectset.rio.cattle.io/owner-name": addon}}
            api.send("POST", f"{roles}?fieldManager=deploy", {"metadata": metadata, "rules": rules})
            assert named() == expected
    finally:
        for name in ("of-coredns", "of-keelson-shop"):
            api.delete(f"{roles}/{name}")

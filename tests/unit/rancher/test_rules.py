"""The decisions of rancher_service."""

import random

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube.compare import covers, difference
from ansible_collections.keelson.k3s.plugins.module_utils.rancher import encryption, features, services, webhook
from ansible_collections.keelson.k3s.plugins.module_utils.rancher.semver import SemVer


def test_versions_sort_as_the_specification_says():
    words = ["-alpha", "-alpha.1", "-alpha.beta", "-beta", "-beta.2", "-beta.11", "-rc.1", ""]
    ordered = [f"1.9.0{word}" for word in words] + ["1.10.0"]
    assert sorted(random.Random(1).sample(ordered, len(ordered)), key=SemVer.read) == ordered


@pytest.mark.parametrize("repository", ["rancher/rancher-webhook", "registry.example:5000/rancher-webhook"])
def test_only_an_old_webhook_is_bumped(repository):
    for old in (":v0.1.1", ":v0.2.1", ":v0.2.2-alpha0", ":0.2", ":v0.2.1@sha256:abc"):
        assert webhook.bumped(repository + old, "v0.5.1") == f"{repository}:v0.5.1"
    for other in (":v0.2.2-alpha1", ":v0.2.2-rc1", ":v0.2.2", ":v0.10.0", ":latest", "", "@sha256:0"):
        assert webhook.bumped(repository + other, "v0.5.1") == repository + other


def test_the_new_tag():
    assert {webhook.new_tag(text) for text in ("104.0.1+up0.5.1", "1+upv0.5.1", " 0.5.1\n")} == {"v0.5.1"}
    for text in ("1+up", "1+up0.5.1+up0.5.2", "v0.2.1", "latest"):
        with pytest.raises(KeelsonError, match="webhook_version"):
            webhook.new_tag(text)


@pytest.mark.parametrize(
    "given",
    ["a-b=true,c=false", "\ufeff A-B = T ,\r\nc=0,", {"a_b": "yes", "c": False}, ["a-b=1", "c=False"]],
)
def test_features_as_people_write_them(given):
    assert features.parse(given) == {"a-b": True, "c": False}


@pytest.mark.parametrize("given", ["a", "a=maybe", "a=true,a=false", '"=true', {"a": None}, True, "a=true b=false"])
def test_features_that_are_unclear(given):
    with pytest.raises(KeelsonError, match="features"):
        features.parse(given)


def test_recasing_loses_nothing():
    kms = {"KMS": {"Name": "n", "CacheSize": 0, "Timeout": "3s", "Extra": None}}
    new = [{"providers": [{"kms": {"name": "n", "cachesize": 0, "timeout": "3s", "Extra": None}}]}]
    old = [{"Providers": [kms]}]
    assert encryption.recased({"Resources": old}) == {"resources": new}
    assert encryption.recased({"resources": new}) == {"resources": new}
    assert encryption.recased({"Resources": old, "resources": []}) == {"resources": new}
    other = [{"resources": ["secrets"]}]
    assert encryption.recased({"Resources": old, "resources": other}) == {"resources": other, "Resources": old}


def test_the_default_address():
    assert services.default_address({"default_addresses": ["10.0.0.5", "2001:db8::5"]}, "a", "b") == "10.0.0.5"
    with pytest.raises(KeelsonError, match=r"edge has no default route.*Set it"):
        services.default_address({"default_addresses": []}, "edge", "it")


def test_false_is_not_absent_unless_the_api_drops_it():
    assert covers({}, {"hostNetwork": False, "args": [], "labels": {}})
    assert not any(covers({}, wanted) for wanted in ({"privileged": False}, {"replicas": 0}, {"emptyDir": {}}))


def test_a_diff_hides_at_any_depth():
    secret = {"kind": "Secret", "data": {"kind": "hunter2", "metadata": "hunter2"}}
    assert "hunter2" not in str(difference(None, secret, True))
    pod = {"containers": [{"image": "shown", "env": [{"value": "hunter2"}]}]}
    assert difference(None, pod, ("env",))[1] == {"containers": [{"image": "shown", "env": "(hidden)"}]}

"""The plan's limits on an object's size, held against a real apiserver and etcd."""

import base64

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import CRD, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rest import Rest
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.shared import object_sizes

from tests.api.rancher.world import define, thing

MIB = 1 << 20
MAP, SECRET, OWN = Kind("v1", "ConfigMap"), Kind("v1", "Secret"), Kind("sizes.example.org/v1", "Load")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role")


def packed(count):
    return base64.b64encode(b"x" * count).decode()


def cases(more):
    """Objects that are at a limit, or `more` past it. The datastore's is tried with room for what the API adds."""
    whole = 3 * MIB // 2 + (1 if more else -4096)
    yield MAP, {"data": {"a": "é" * (MIB // 4), "b": "x" * (MIB // 2 + more)}}
    yield MAP, {"data": {"a": "x" * 10}, "binaryData": {"b": packed(MIB - 10 + more)}}
    yield SECRET, {"data": {"a": packed(MIB - 10 + more), "b": packed(99)}, "stringData": {"b": "x" * 10}}
    yield MAP, {"annotations": {"note": "x" * (MIB // 4 - 4 + more)}}
    yield OWN, {"spec": {"text": "x" * whole}}
    yield ROLE, {"rules": [{"apiGroups": [""], "resources": ["x" * whole], "verbs": ["get"]}]}


def test_what_the_plan_refuses_the_api_does_and_what_it_takes_the_api_takes(cluster, monkeypatch):
    define(cluster.client, OWN, "Namespaced")
    monkeypatch.setattr(Rest, "attempts", 1)  # the datastore refuses with a 500, which would be tried again
    try:
        for more in (0, 1):
            for kind, body in cases(more):
                item = thing(kind, "sized", "default", **body)
                found = [each for each in object_sizes.large([item]) if each.problem("a.yaml", object_sizes.ETCD_LIMIT)]
                assert len(found) == more, (kind, list(body))
                if more:
                    with pytest.raises(KeelsonError, match=r"(?i)too ?long|too large"):
                        cluster.client.create(item)
                else:
                    cluster.client.delete(*locate(cluster.client.create(item)))
        with pytest.raises(KeelsonError, match=f"larger than max .* vs. {object_sizes.CLIENT_LIMIT}"):
            cluster.client.create(thing(OWN, "sized", "default", spec={"text": "x" * object_sizes.CLIENT_LIMIT}))
    finally:
        cluster.client.delete(CRD, "loads.sizes.example.org")

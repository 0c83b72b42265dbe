"""A rotation that can lose Secrets is refused until the operator asks for that risk."""

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.rotation.plan import make_plan

from tests.unit.plan.data_world import DataWorld
from tests.unit.plan.world import refused


def cluster(servers, provider):
    config = {"secrets-encryption": True, "secrets-encryption-provider": provider, "cluster-init": True}
    return DataWorld(servers, 1, k3s_version="v1.34.6", k3s_server_config=config).run()


def rotation(world):
    return make_plan(world.nodes(), world.request(operation=Operation.ROTATE_KEYS), world, None).findings


def test_secretbox_on_several_servers_needs_the_opt_in_but_not_to_be_finished():
    world = cluster(3, "secretbox")
    assert "stays unreadable" in refused(rotation(world), "secretbox-rotation")
    assert world.plan().findings.problems == []
    assert rotation(world.set(k3s_waive="secretbox-rotation")).problems == []
    world.set(k3s_waive="")["s1"]["backups"]["keys"] = {"origin": "start-1", "settled": "start-1", "passed": []}
    assert rotation(world).problems == []


@pytest.mark.parametrize(("servers", "provider"), [(1, "secretbox"), (3, "aescbc")])
def test_a_safe_rotation_needs_none(servers, provider):
    assert rotation(cluster(servers, provider)).problems == []


def test_the_first_key_needs_none():
    world = DataWorld(3, k3s_version="v1.34.6", k3s_server_config={"secrets-encryption": False}).run()
    world.set(k3s_server_config={"secrets-encryption": True, "secrets-encryption-provider": "secretbox"}).run()
    assert rotation(world).problems == []

"""Which values of a cluster's variable count as the same."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.agreement import agreed
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import TABLE


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("k3s_hardening", True, " Yes"),
        ("k3s_timeout", 300, "5m"),
        ("k3s_agent_batch", 2, "2 "),
        ("k3s_hardening_exempt_namespaces", ["a", "b"], "b, a"),
        ("k3s_backup_to", "backups", ""),
        ("k3s_manifests", ["shop.yaml"], []),
        ("k3s_vip", "192.0.2.10", None),
    ],
)
def test_another_spelling_or_a_blank_is_no_other_value(name, one, other):
    assert agreed(TABLE[name], {"s1": one, "a1": other}) == {name: one}


@pytest.mark.parametrize(
    ("name", "one", "other", "said"),
    [
        ("k3s_kubeconfig", "", "own", "is '' on s1, but 'own' on a1, a2."),
        ("k3s_hardening", True, False, "is 'True' on s1, but 'False' on a1, a2."),
        ("k3s_cluster_name", "north", "south", "must not depend on facts"),
        ("k3s_manifests", ["hunter2.yaml"], ["b.yaml"], "is one value on s1, but another on a1, a2."),
        ("workload_identity_issuer", "https://u:hunter2@a", "https://b", "is one value on s1, but 'https://b' on a1"),
    ],
)
def test_different_values_are_refused_with_their_hosts(name, one, other, said):
    with pytest.raises(KeelsonError) as raised:
        agreed(TABLE[name], {"s1": one, "a1": other, "a2": other})
    assert said in str(raised.value) and "hunter2" not in str(raised.value)

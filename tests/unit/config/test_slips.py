"""Slips that get a message of their own, and settings that only look like slips."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.yaml_text import UnreadableError, read_pairs
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.registries import options as registries

from tests.unit.plan.world import World, refused


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("disable:\n\t- traefik\n", "Line 2 is indented with a tab"),
        ("debug: true\ntoken:\xa0hunter2\n\n# note\nselinux: true\n", "Line 2 has a no-break space"),
        ("token:\xa0hunter2\ndebug: true\n", "Line 1 has a no-break space"),
        ("token:\u3000hunter2", "Line 1 has an ideographic space"),
        ("a: |\n  x\n  \ty\nb: c\xa0d\ne: [hunter2\n", "column 1$"),
    ],
)
def test_white_space_that_yaml_does_not_take_is_named(text, words):
    with pytest.raises(UnreadableError, match=words) as caught:
        read_pairs(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "also"),
    [
        ("kube-proxy", {"disable-kube-proxy": True}),
        ("network-policy", {"disable-network-policy": True}),
        ("klipper", {"disable": ["klipper", "servicelb"]}),
    ],
)
def test_a_component_may_be_turned_off_twice(name, also):
    assert "Did you mean" in refused(World(k3s_server_config={"disable": [name]}).plan(), "unknown-component")
    assert World(k3s_server_config={"disable": [name], **also}).plan().findings.problems == []


def test_a_key_that_is_a_variable_here_is_pointed_there():
    assert "k3s_cluster_name" in refused(World(k3s_config={"cluster-name": "lab"}).plan(), "unknown-key")


def test_the_old_section_of_registries_may_be_there_if_it_is_empty():
    assert registries.parse("mirrors: {}\nauths: {}\n") == registries.parse({"auths": None}) == {}
    with pytest.raises(KeelsonError, match=r"has auths.* configs\.HOST\.auth"):
        registries.parse({"auths": {"r.example.org": {"username": "a", "password": "b"}}})


@pytest.mark.parametrize("values", [{"routingMode": "Native"}, {"routingMode": "routed"}, {"tunnelProtocol": "gre"}])
def test_a_mode_that_cilium_lacks_is_refused(values):
    (key,) = values
    assert f"k3s_cni_values has {key}" in refused(World(k3s_cni="cilium", k3s_cni_values=values).plan(), "cni")

"""A link of flannel's that is gone is drift, and one that was never to be there is not."""

import json
import os

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import flannel
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import report

from tests.unit.plan.world import converged, waves

V4, V6 = "FLANNEL_SUBNET=10.42.1.1/24\n", "FLANNEL_IPV6_SUBNET=fd00:42:0:1::1/64\n"


@pytest.mark.parametrize(
    ("backend", "subnets", "delay", "links", "lost"),
    [
        ("vxlan", V4, 5, [], ["flannel.1"]),
        ("vxlan", V4, 5, ["flannel.1"], []),
        ("vxlan", V4 + V6, 5, ["flannel.1"], ["flannel-v6.1"]),
        ("vxlan", V6, 5, ["flannel-v6.1"], []),
        pytest.param("vxlan", None, 0, [], [], id="just booted"),
        pytest.param("vxlan", V4, -5, [], [], id="just restarted"),
        pytest.param(None, V4, 5, [], [], id="a flannel that is not k3s's"),
        *((backend, V4, 5, [], []) for backend in ("host-gw", "wireguard", "extension")),
    ],
)
def test_which_links_are_lost(tmp_path, monkeypatch, backend, subnets, delay, links, lost):
    settings, subnet_file = tmp_path / "agent/etc/flannel/net-conf.json", tmp_path / "subnet.env"
    settings.parent.mkdir(parents=True)
    for path, text, time in (
        (settings, backend and json.dumps({"Backend": {"Type": backend}}), 100),
        (subnet_file, subnets, 100 + delay),
    ):
        if text:
            path.write_text(text)
            os.utime(path, (time, time))
    monkeypatch.setattr(flannel, "SUBNET_FILE", str(subnet_file))
    monkeypatch.setattr(flannel.socket, "if_nameindex", lambda: list(enumerate(["lo", *links])))
    assert flannel.lost_links(str(tmp_path)) == lost


def without_link(**variables):
    world = converged(1, 2, **variables)
    world["a1"]["lost_links"] = ["flannel.1"]
    return world


def test_only_that_node_is_restarted():
    assert [row["planned"] for row in report.rows(without_link().plan())] == ["", "restart (lost flannel.1)", ""]


def test_files_that_are_not_of_this_start_restart_nothing():
    assert waves(without_link(k3s_server_config={"flannel-backend": "none"}).plan()) == []
    assert waves(without_link(k3s_agent_config={"flannel-conf": "/etc/flannel.json"}).plan()) == []
    starting = without_link()
    starting["a1"]["not_ready_reason"] = "Node a1 (the kubelet has not reported since it started)"
    assert waves(starting.plan()) == ["wait a1"]

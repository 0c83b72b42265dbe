"""The plan for a virtual IP. keepalived itself runs in the lab."""

import ast
import os
import socket
import struct
from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.vip import lan, survey
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.shared.files import file
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.vip import plan as feature
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.vip.keepalived import (
    CHECK,
    CONFIG,
    LISTENS,
    Vip,
    service_files,
)

from tests.unit.plan.world import refused, steps, waves

VIP = "192.0.2.200"


def config(site, name):
    return yaml.safe_load(site[name]["sources"]["text"])


def test_values_as_people_type_them():
    assert Vip.read({"k3s_vip": f"\ufeff{VIP}/24\r\n"}) == Vip(VIP, "", 200)
    assert Vip.read({"k3s_vip": "10.0.1.0", "k3s_vip_interface": "bond0.7"}) == Vip("10.0.1.0", "bond0.7", 255)
    assert [Vip.read({"k3s_vip": each}) for each in (None, " ", False, "None")] == [None] * 4


@pytest.mark.parametrize(
    ("name", "given"),
    [
        *(("vip", each) for each in (True, "api.example", "2001:db8::1", "127.0.0.2", "224.0.0.18", "0.0.0.0")),
        *(("vip_interface", each) for each in ("eth0\n}", "a" * 16)),
        *(("vip_router_id", each) for each in (0, 256, "x")),
    ],
)
def test_bad_values_are_named(name, given):
    with pytest.raises(KeelsonError, match=f"^k3s_{name} is "):
        Vip.read({"k3s_vip": VIP, f"k3s_{name}": given})


@pytest.mark.parametrize(
    ("openrc", "path"), [(False, "/etc/systemd/system/keelson-vip.service"), (True, "/etc/init.d")]
)
def test_the_services_files(openrc, path):
    host = {"program": None, "python": "/usr/bin/python3", "openrc": openrc}
    made = service_files(Vip(VIP, "", 9), "eth1", 7443, "/data/it's é/tls", host)
    (service,) = (made[each]["content"] for each in made if each.startswith(path))
    assert f"--use-file {CONFIG}" in service
    assert {"interface eth1", "virtual_router_id 9", f"{VIP}/32"} <= set(
        map(str.strip, made[CONFIG]["content"].split("\n"))
    )
    constants = [each.value for each in ast.walk(ast.parse(made[CHECK]["content"])) if isinstance(each, ast.Constant)]
    assert {"/data/it's é/tls", 7443} <= set(constants)


def test_the_interface_is_that_of_the_narrowest_direct_route():
    def route(interface, start, gateway, mask):
        start, gateway, mask = (
            f"{struct.unpack('=I', socket.inet_aton(each))[0]:08X}" for each in (start, gateway, mask)
        )
        return f"{interface}\t{start}\t{gateway}\t0001\t0\t0\t0\t{mask}\t0\t0\t0\n"

    table = "Iface\tDestination\n" + route("ppp0", "0.0.0.0", "0.0.0.0", "0.0.0.0")
    table += route("eth0", "192.0.0.0", "0.0.0.0", "255.255.0.0") + route(
        "eth1", "192.0.2.0", "0.0.0.0", "255.255.255.0"
    )
    table += route("eth2", "192.0.2.192", "192.0.2.1", "255.255.255.192")
    assert lan.link_to(VIP, table) == {"interface": "eth1", "network": "192.0.2.0/24"}
    assert lan.link_to("198.18.0.1", table) is None


def test_a_cluster_behind_a_virtual_ip_and_then_without(site):
    site = site(3, 1, k3s_vip=VIP)
    own = [
        "install keepalived",
        "start the virtual IP",
        "wait for the virtual IP",
        "check that one server has the virtual IP",
    ]
    assert steps(site.plan()) == dict.fromkeys(site.servers, own)
    site.run()
    assert config(site, "a1")["server"] == f"https://{VIP}:6443"
    assert [VIP in config(site, name)["tls-san"] for name in site.servers] == [True] * 3

    site["s2"]["network"]["interfaces"]["eth0"]["addresses"].append(VIP)
    site.lan["neighbour"] = "02:00:00:00:00:02"
    assert (steps(site.plan()), waves(site.plan())) == ({}, [])

    site.set(k3s_vip="", k3s_api_endpoint=VIP)
    assert "it is still the API's endpoint" in refused(site.plan(), "vip")
    site.set(k3s_api_endpoint="")
    assert "Change k3s_vip without --limit" in refused(site.plan(site.servers), "vip")
    assert steps(site.plan()) == {name: ["remove the virtual IP"] for name in site.servers}
    assert VIP not in config(site.run(), "a1")["server"]
    assert not site.file("s1", CONFIG).exists()


def test_a_name_for_the_address_leaves_both_in_the_certificate(site):
    site = site(1, 1, k3s_vip=VIP, k3s_api_endpoint="api.example").run()
    assert {VIP, "api.example"} <= set(config(site, "s1")["tls-san"])
    assert config(site, "a1")["server"] == "https://api.example:6443"


@pytest.mark.parametrize(
    ("lan_found", "variables", "words"),
    [
        ({"neighbour": "02:00:00:00:00:09"}, {}, "02:00:00:00:00:09 already answers for it"),
        ({"link": None}, {}, "None of its networks holds k3s_vip"),
        ({}, {"k3s_vip": "192.0.2.2"}, "s2: Already has the address"),
        ({}, {"k3s_vip": "192.0.2.255"}, "the first or last address of 192.0.2.0/24"),
        ({}, {"k3s_vip": "10.43.0.9"}, "inside the cluster's own range 10.43.0.0/16"),
        ({}, {"k3s_vip_interface": "eth7"}, "Has no interface eth7"),
    ],
)
def test_an_address_that_cannot_work_is_refused(site, lan_found, variables, words):
    site = site(3, **{"k3s_vip": VIP, **variables})
    site.lan.update(lan_found)
    assert words in refused(site.plan(), "vip")


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"k3s_vip": "192.0.2.201"}, "192.0.2.200 on s1, s3; 192.0.2.201 on s2"),
        ({"k3s_vip_router_id": 7}, "the same k3s_vip_router_id"),
        ({"k3s_host_config": {"bind-address": "192.0.2.2"}}, "With bind-address"),
    ],
)
def test_a_server_that_differs_is_refused(site, variables, words):
    assert words in " ".join(site(3, k3s_vip=VIP).set("s2", **variables).plan().findings.problems)


def test_servers_that_hold_the_address_only_while_ready_change_over_together(site, monkeypatch):
    def stored(*given):
        made = service_files(*given)
        return {**{path: made[path] for path in made if path != LISTENS}, CONFIG: file("nopreempt\n")}

    with monkeypatch.context() as earlier:
        earlier.setattr(feature, "service_files", stored)
        site = site(3, 1, k3s_vip=VIP).run()
    assert all("start the virtual IP" in steps(site.plan()).get(name, []) for name in site.servers)
    assert refused(site.plan(["s1"]), "vip").startswith("s2, s3: ")
    assert site.plan(["a1"]).findings.problems == []
    site.run()
    assert all("weight -20" in site.file(name, CONFIG).read_text() for name in site.servers)
    assert (steps(site.plan()), site.plan(["s1"]).findings.problems) == ({}, [])


def test_a_read_only_folder_for_its_scripts_is_refused(site, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_flag=os.ST_RDONLY))
    monkeypatch.setattr(survey.network, "collect", lambda: {"interfaces": {}})
    cluster = site(1, 0, k3s_vip=VIP)
    cluster.lan["read_only"] = survey.collect(str(tmp_path), None, None)["read_only"]
    assert "k3s_vip needs a script" in refused(cluster.plan(), "vip")

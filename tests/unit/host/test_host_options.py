import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.host.options import Options

BOTH = {"HTTP_PROXY": "http://p:3128", "HTTPS_PROXY": "http://p:3128"}


@pytest.mark.parametrize(
    ("name", "given", "clean"),
    [
        ("firewall", " Firewalld\r\n", "firewalld"),
        ("firewall", False, "none"),
        ("firewall", "", "auto"),
        ("firewall_members", "\ufeff10.0.0.5/24,\r\n2001:DB8:0::1/128", ["10.0.0.0/24", "2001:db8::1"]),
        ("firewall_members", '["10.0.0.1"]', ["10.0.0.1"]),
        ("firewall_api_sources", [], []),
        ("firewall_member_ports", "- 9500:9504/UDP\r\n- 179/tcp", [("udp", "9500-9504"), ("tcp", "179")]),
        ("selinux", "Auto", None),
        ("kernel_modules", "dm-crypt dm_crypt", ["dm_crypt"]),
        ("sysctls", {"net.ipv4.ip_forward": True}, {"net.ipv4.ip_forward": "1"}),
        ("sysctls", "\ufeff# mine\r\nnet.a =  1\t2 \r\n\r\n", {"net.a": "1 2"}),
        ("sysctls", "vm.a: 010\r\nvm.b: 0", {"vm.a": "010", "vm.b": "0"}),
        ("sysctls", '{"vm.a": 1}', {"vm.a": "1"}),
        ("sysctls", ["vm.a=1"], {"vm.a": "1"}),
        ("proxy", " p:3128\n", BOTH),
        ("proxy", "HTTP://p:3128/", BOTH),
        ("proxy", {"HTTPS_PROXY": "p:3128", "http": None}, {"HTTPS_PROXY": "http://p:3128"}),
        ("proxy", False, {}),
        ("allow_reboot", "Yes", True),
    ],
)
def test_values_as_people_type_them(name, given, clean):
    options = Options.read({f"k3s_{name}": given})
    assert (options.problems, getattr(options, name)) == ([], clean)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("firewall", "nftables"),
        ("firewall_members", "0.0.0.0/0"),
        ("firewall_members", "10.0.0.256"),
        ("firewall_members", ["10.0.0.1"] * 1001),
        ("firewall_members", "[" * 5000),
        ("firewall_api_sources", {"a": 1}),
        ("firewall_member_ports", 4240),
        ("firewall_member_ports", "70000/tcp"),
        ("selinux", "permissive"),
        ("selinux_repo", "https://ops:hunter2@m/x\ngpgcheck=0"),
        ("kernel_modules", "--remove"),
        ("sysctls", {"net.//.//.etc.passwd": 1}),
        ("sysctls", {"vm.a": "1\nkernel.panic = 1"}),
        ("sysctls", {"vm.a": None}),
        ("sysctls", {"vm": {"a": 1}}),
        ("sysctls", "vm.a=1\nvm/a=2"),
        ("proxy", "http://ops:hunter2'@p"),
        ("proxy", "http://ops:hunter2/x@p"),
        ("proxy", "socks5://ops:hunter2@p"),
        ("proxy", ["http://ops:hunter2@p"]),
        ("proxy", {"ftp": "http://ops:hunter2@p"}),
        ("no_proxy", "a'b"),
        ("allow_reboot", "maybe"),
    ],
)
def test_bad_values_are_named_without_their_secrets(name, given):
    (problem,) = Options.read({f"k3s_{name}": given}).problems
    assert f"k3s_{name}" in problem
    assert "hunter2" not in problem

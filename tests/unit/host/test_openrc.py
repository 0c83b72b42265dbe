import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system import openrc

# As the install script lays it out.
THEIRS = """#!/sbin/openrc-run
command="/usr/local/bin/k3s"
command_args="server \\
\t'--disable' \\
\t'traefik' \\
\t'--node-label=note=a \\"b\\"' \\

    >>/var/log/k3s.log 2>&1"
"""
STARTED = {"/run/openrc/started/k3s": "", "/run/openrc/options/k3s/child_pid": "41", "/run/k3s.pid": "40\n"}


def test_the_install_scripts_settings_are_read(tree):
    variables = "K3S_TOKEN='it'\"'\"'s $x'\r\nK3S_URL=\"https://$HOST:6443\"\n# K3S_OLD=1\nexport A=b\\ c # note\n"
    host = tree("alpine").put({"/etc/init.d/k3s": THEIRS, "/etc/environment": "HOST=s1"})
    host.put({"/etc/rancher/k3s/k3s.env": variables})
    assert openrc.settings("k3s", str(host.root)) == (
        ["--disable", "traefik", '--node-label=note=a "b"'],
        {"HOST": "s1", "K3S_TOKEN": "it's $x", "K3S_URL": "https://s1:6443", "A": "b c"},
    )


def test_conf_d_gives_arguments_and_only_what_it_exports(tree):
    host = tree("alpine").put({"/etc/conf.d/k3s": 'K3S_OPTS="--debug"\nexport GOGC=50\n'})
    host.put({"/etc/init.d/k3s": 'command_args="${K3S_EXEC:-server} ${K3S_OPTS} >>${LOG} 2>&1"'})
    assert openrc.settings("k3s", str(host.root)) == (["--debug"], {"GOGC": "50"})


def test_our_own_script_holds_no_setting(tree):
    host = tree("alpine").put({openrc.script_path("agent"): openrc.script("agent")})
    assert openrc.settings("k3s-agent", str(host.root)) == ([], {})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ("inactive", "dead")),
        (STARTED | {"/proc/41/cmdline": "/usr/local/bin/k3s server\0"}, ("active", "running")),
        (STARTED | {"/proc/40/cmdline": "supervise-daemon\0k3s\0"}, ("activating", "auto-restart")),
        (STARTED | {"/proc/41/cmdline": "sshd\0"}, ("failed", "crashed")),
    ],
)
def test_the_state(tree, files, expected):
    state = openrc.state("server", str(tree("alpine").put(files).root))
    assert (state.active, state.detail, bool(state.invocation)) == (*expected, bool(files))


def test_the_log_begins_at_the_start_that_is_asked_for(tree):
    text = "Started by OpenRC at 100\nold\nStarted by OpenRC at 200\nnew\n"
    root = str(tree("alpine").put({"/var/log/k3s.log": text}).root)
    assert openrc.log("server", 199.5, root) == openrc.log("server", 300, root) == ["new"]
    assert openrc.log("agent", 0, root) == []

"""One run takes a cluster through three minors of real Kubernetes, and is killed on the way.

It has one server with etcd and an agent, or with KEELSON_FAULTS=all three servers and an agent.
"""

import json
import re

import pytest

from tests.lab import standin
from tests.left_out import left_out
from tests.scenarios.driver import Site
from tests.scenarios.faults import EVERYTHING, run_killed
from tests.scenarios.witness import witnessed

START, *STOPS = "v1.31.4+k3s1", "v1.32.13+k3s1", "v1.33.10+k3s1", "v1.34.3+k3s1"
SERVERS = ["server-1", "server-2", "server-3"] if EVERYTHING else ["server-1"]


def starts(site, name):
    """Return the versions that k3s has been started with on the host, in order."""
    log = site.lab.hosts[name].run(f"journalctl -u {site.service(name)} -o cat").stdout
    return re.findall(r"Starting k3s (?:agent )?(v\S+)", log)


@pytest.mark.long
def test_a_killed_run_from_v1_31_is_finished_at_v1_34(lab_up, release, tmp_path):
    if not release.is_standin:
        left_out("a stepwise upgrade needs four releases, which only the stand-in has at hand")
    for version in (START, *STOPS):
        (tmp_path / version).symlink_to(standin.build(version))
    variables = {"k3s_airgap_dir": tmp_path, "k3s_version": START, "k3s_server_config": {"cluster-init": True}}
    site = Site(lab_up(*SERVERS, "agent-1"), SERVERS, ["agent-1"], variables)
    site.run()
    site.kubectl("get", "--raw=/apis/flowcontrol.apiserver.k8s.io/v1beta3/flowschemas")
    site.variables.update(k3s_version=STOPS[-1], k3s_upgrade_stepwise=True)

    shown = site.run("--check")
    assert re.search(".*".join(map(re.escape, ["STOP", *STOPS])), shown, re.DOTALL)
    assert "flowschemas" in shown
    with witnessed(site):
        # At the second stop, once the first server has been restarted.
        assert run_killed(
            site.lab, "site.yml", site.inventory(), at=len(SERVERS) + 1, marks=r"TASK \[.*Wait until the node is"
        )
        assert STOPS[-1] not in starts(site, SERVERS[0])
        site.run()

    for name in SERVERS:
        assert list(dict.fromkeys(starts(site, name))) == [START, *STOPS]
        assert json.loads(site.kubectl("get", "--raw=/version", server=name))["minor"] == "34"
    assert starts(site, "agent-1") == [START, STOPS[-1]]
    saved = " ".join(
        site.lab.hosts[name].run("ls /var/lib/rancher/k3s/server/keelson-snapshots", check=False).stdout
        for name in SERVERS
    )
    assert [stop for stop in STOPS if f"before-{stop.replace('+', '-')}" not in saved] == []
    assert not any(node["spec"].get("unschedulable") for node in site.get("nodes").values())
    site.assert_all_ready()
    site.assert_settled()

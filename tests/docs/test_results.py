"""The roles leave the results that their pages name."""

import json
import sys

import yaml

from tests.api.server import Authority
from tests.docs import sources
from tests.docs.roles import RESULTS
from tests.scripted import play
from tests.unit.certs.conftest import b64
from tests.unit.plan.world import converged


def admin_kubeconfig():
    authority = Authority()
    certificate, key = (b64(text.encode()) for text in authority.issue("admin"))
    cluster = {"server": "https://127.0.0.1:1", "certificate-authority-data": b64(authority.pem.encode())}
    user = {"client-certificate-data": certificate, "client-key-data": key}
    return json.dumps({"clusters": [{"name": "a", "cluster": cluster}], "users": [{"name": "a", "user": user}]})


def test_the_roles_of_nodes_leave_the_kubeconfigs_path_and_the_last_table(tmp_path):
    # The controller tries the endpoint, and no node's address.
    world = converged(1, 1, k3s_api_endpoint="localhost:1", k3s_waive="dead-endpoint")
    world.set(k3s_kubeconfig="admin.kubeconfig", ansible_python_interpreter=sys.executable)
    world["s1"]["identity"]["kubeconfig"] = admin_kubeconfig()
    plays = [
        {
            "hosts": role,
            "gather_facts": False,
            "roles": [f"keelson.k3s.k3s_{role}"],
            "tasks": [{"copy": {"content": f"{{{{ k3s_{role}_result | to_json }}}}", "dest": f"{tmp_path}/{role}"}}],
        }
        for role in ("server", "agent")
    ]
    run = play(world, tmp_path, plays)
    assert not run.failed, run.output
    for role, host in (("server", "s1"), ("agent", "a1")):
        result = yaml.safe_load((tmp_path / role).read_text())
        assert result.keys() == RESULTS[f"k3s_{role}"].keys()
        assert role == "agent" or result["kubeconfig"] == str(tmp_path / "admin.kubeconfig")
        assert result["summary"] == [
            {"node": host, "role": role, "version": world[host]["binary"]["version"], "done": "nothing to do"}
        ]


def test_every_role_names_its_result_and_mics_is_its_modules():
    assert sorted(RESULTS) == sources.ROLES
    assert RESULTS["mic_identity"].keys() == {"changed", *sources.module("mic_identity")["returns"]}

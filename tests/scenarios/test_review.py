"""On hosts whose state moves by itself, a real run has the digest of its check."""

import json

import pytest

from tests.scenarios.driver import flat
from tests.scenarios.test_check_mode import site, state  # noqa: F401

pytestmark = pytest.mark.long
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"b": "hunter2"}}
MANIFEST = {"name": "note", "content": SECRET}
WORK = {
    "certs": {"node_certs_renew": True},
    "compact": {},
    "remove_node": {"k3s_remove": "agent-1"},
    "restore": {"k3s_restore_confirm": True},
    "stop": {},
    "site": {"k3s_config": {"debug": True}, "k3s_manifests": [MANIFEST], "k3s_labels": {"zone": "a"}},
}


@pytest.mark.parametrize("name", WORK)
def test_another_digest_changes_nothing(site, name):  # noqa: F811
    given, path = {"playbook": f"playbooks/{name}.yml", **WORK[name]}, site.lab.folder / "plan.json"
    before = state(site)
    site.run("--check", k3s_plan_path=path, **given)
    digest = json.loads(path.read_text())["digest"]
    assert f"its digest is {digest}" in flat(site.run(k3s_plan_expect="a" * 32, fails=True, **given))
    assert (state(site), "hunter2" in path.read_text()) == (before, False)
    if name == "site":
        assert f"{digest}, as approved" in site.run(k3s_plan_expect=digest, **given)

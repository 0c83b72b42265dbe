"""The playbooks that look at a cluster, and the end of site.yml. Only the nodes' replies are scripted."""

import json
import tarfile

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.verify.verdict import COLUMNS

from tests.scripted import play
from tests.unit.plan.world import converged

CUT = "Pods on s1 cannot reach pods on a1: is UDP 8472 open?"


def test_site_warns_of_packaged_pods_and_with_k3s_verify_fails_for_a_broken_link(tmp_path):
    world = converged(1, 1, k3s_verify="yes").set("a1", k3s_host_config={"debug": True})
    results = {"a1": {**dict.fromkeys(COLUMNS, True), "network": False}}
    replies = {"verify.run": {"problems": [CUT], "results": results, "image": "i", "warnings": []}}
    replies["packaged.look"] = {"warnings": ["The packaged coredns does not run."]}
    run = play(world, tmp_path, "site", replies={"s1": replies})
    assert (run.failed, run.hosts_of("verify.run"), CUT in run.output) == (True, ["s1"], True), run.output
    assert "[WARNING]: The packaged coredns does not run." in run.output
    assert "a1    ok   FAILED" in run.output


@pytest.mark.long
def test_status_writes_its_file_before_it_fails(tmp_path):
    world = converged(1, 1).switch_off("a1").set(k3s_status_fail_on="unready", k3s_status_path="out/k3s.json")
    run = play(world, tmp_path, "status")
    assert run.failed and "The status fails on: unready (a1)." in run.output, run.output
    assert json.loads((tmp_path / "out/k3s.json").read_text())["failed"] == {"unready": "a1"}


def test_diagnose_writes_what_the_nodes_that_answer_gave(tmp_path):
    world = converged(1, 2, k3s_token="cluster-pw").switch_off("a1")
    files = {"k3s.log": "joined by cluster-pw and node-pw", "cluster/events.txt": "none"}
    replies = {"s1": {"diagnosis.collect": {"files": files, "secrets": ["node-pw"]}}}
    run = play(world, tmp_path, "diagnose", "-vvv", replies={**replies, "a2": {"diagnosis.collect": "unreachable"}})
    assert not run.failed and "cluster-pw" not in run.output, run.output
    [path] = tmp_path.glob("k3s-diagnosis-*.tar.gz")
    with tarfile.open(path) as archive:
        found = {each.name.partition("/")[2]: archive.extractfile(each).read().decode() for each in archive}
    assert found["s1/k3s.log"] == "joined by ******** and ********"
    assert {"cluster/events.txt", "a2/survey.json", "s1/config.yaml", "status.txt"} <= set(found)
    assert sorted(json.loads(found["archive.json"])["missing"]) == ["a1", "a2"]
    assert ("cluster-pw" in "".join(found.values()), path.stat().st_mode & 0o777) == (False, 0o600)

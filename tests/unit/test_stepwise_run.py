"""The roles repeat survey, plan and rollout for each stop. Only the nodes' replies are scripted."""

import hashlib

import pytest

from tests.scripted import play
from tests.unit.plan.world import converged

STOPS = ("v1.32.13+k3s1", "v1.33.10+k3s1")
RECEIVES = {"binary.missing_files": {"names": []}}


def upgrading(tmp_path, stops=STOPS):
    for stop in stops:
        folder = tmp_path / "releases" / stop
        folder.mkdir(parents=True)
        (folder / "k3s").write_text(stop)
        (folder / "sha256sum-amd64.txt").write_text(f"{hashlib.sha256(stop.encode()).hexdigest()}  k3s\n")
    variables = {"k3s_airgap_dir": str(tmp_path / "releases"), "k3s_drain": False, "k3s_upgrade_stepwise": "yes"}
    return converged(1, 1).set(k3s_version=STOPS[-1], **variables)


def test_a_failure_in_one_round_ends_the_run_on_every_host(tmp_path):
    replies = {"s1": {**RECEIVES, "service.start": "No space left on device."}}
    run = play(upgrading(tmp_path), tmp_path, "site", replies=replies)
    assert (run.failed, run.hosts_of("service.start")) == (True, ["s1"]), run.output
    assert sorted(run.hosts_of("survey.survey")) == ["a1", "s1"]
    assert "The upgrade ends here, since s1 did not finish" in run.output


@pytest.mark.long
def test_a_later_release_that_cannot_be_had_refuses_the_first_stop(tmp_path):
    run = play(upgrading(tmp_path, STOPS[:1]), tmp_path, "site")
    assert (run.failed, {function for _, function in run.calls}) == (True, {"survey.survey"}), run.output
    assert STOPS[-1] in run.output.rpartition("No host was changed")[2]

"""No playbook takes an undefined or misspelt variable for one that is not set. Only the nodes' replies are scripted."""

import pytest

from tests.scripted import play
from tests.unit.plan.world import converged

UNDEFINED = "{{ not_loaded }}"
long = pytest.mark.long


def refusal(world, folder, playbook, *arguments):
    """Play, see that it fails after nothing but surveys, and return what it said."""
    run = play(world, folder, playbook, *arguments)
    assert run.failed and {function for _, function in run.calls} <= {"survey.survey"}, run.output
    return " ".join(run.output.split())


@pytest.mark.parametrize("place", ["s3://backups/k3s", "a1:/srv/backups", "s2:/mnt/backups"])
def test_a_backup_does_not_leave_in_the_clear(tmp_path, place):
    world = converged(3, 1, k3s_backup_to=place, k3s_backup_s3={"endpoint": "127.0.0.1:1"})
    assert "k3s_backup_unencrypted" in refusal(world, tmp_path, "backup", "--check")


@pytest.mark.parametrize(
    "given",
    [
        {"k3s_backup_to": "a1:/srv", "k3s_backup_unencrypted": "yes"},
        pytest.param({"k3s_backup_to": "a1:/srv", "k3s_backup_passphrase": "open sesame"}, marks=long),
        pytest.param({"k3s_backup_to": "backups"}, marks=long),
    ],
)
def test_a_backup_that_is_sealed_or_meant_or_stays_goes_ahead(tmp_path, given):
    world = converged(1, 1, **given)
    replies = {name: {"storage.look": {"is_file": False, "names": []}} for name in world.hosts}
    run = play(world, tmp_path, "backup", "--check", replies=replies)
    assert not run.failed and "Would back up s1" in run.output, run.output


@pytest.mark.parametrize(
    ("playbook", "given"),
    [
        ("backup", {"k3s_backup_passphrase": UNDEFINED}),
        ("status", {"k3s_status_fail_on": UNDEFINED}),
        ("airgap", {"k3s_version": UNDEFINED}),
        pytest.param("backup", {"k3s_backup_s3": {"endpoint": UNDEFINED}}, marks=long),
        pytest.param("restore", {"k3s_restore_from": UNDEFINED}, marks=long),
    ],
)
def test_an_undefined_value_is_an_error(tmp_path, playbook, given):
    world = converged().set(k3s_backup_to="backups", k3s_airgap_dir="releases", **given)
    assert "'not_loaded' is undefined" in refusal(world, tmp_path, playbook, "--check")


def test_an_undefined_switch_does_not_skip_its_add_on(tmp_path):
    said = refusal(converged().set(rancher_enabled=UNDEFINED), tmp_path, "site", "--tags=rancher")
    assert "'not_loaded' is undefined" in said


@pytest.mark.parametrize(
    "playbook",
    [
        "backup",
        "status",
        "certs",
        "airgap",
        *(pytest.param(each, marks=long) for each in ("verify", "diagnose", "stop")),
    ],
)
def test_a_misspelt_variable_is_refused(tmp_path, playbook):
    world = converged(k3s_backup_to="backups", k3s_backup_passphase="open sesame")
    assert "Did you mean k3s_backup_passphrase?" in refusal(world, tmp_path, playbook, "--check")


def test_the_waiver_serves_a_playbook_that_has_no_plan(tmp_path):
    world = converged(k3s_tokne="mine", k3s_waive="misspelt-variable")
    assert "k3s_airgap_dir is not set" in refusal(world, tmp_path, "airgap")

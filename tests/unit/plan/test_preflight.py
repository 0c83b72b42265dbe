"""No operation goes past a sliced job, or past another operation that is half done."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations import reboot, reset
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import preflight

from tests.unit.plan.world import converged, refused, waves

NOTES = {
    "restore": {"source": "/srv/bundle", "backup": "0", "stage": "serving"},
    "token": {"old": "old-secret", "new": "new-secret", "changed": True},
    "keys": {"settled": {}},
}
FINISHED_BY = {"restore": "restore", "token": "rotate_token", "keys": "rotate_encryption_keys"}


def half_done(name, **variables):
    world = converged(3, 1, **variables)
    world["s1"]["backups"][name] = NOTES[name]
    return world


def checked(world, operation, limit=None, **options):
    findings = Findings()
    preflight.check(world.nodes(limit), world.request(operation=operation, **options), findings)
    return findings


@pytest.mark.parametrize(
    ("operation", "stopped_by"),
    [
        (Operation.SITE, {"restore", "token", "keys"}),
        (Operation.REBOOT, {"restore", "token", "keys"}),
        (Operation.REMOVE_NODE, {"restore", "token", "keys"}),
        (Operation.ROTATE_TOKEN, {"restore", "keys"}),
        (Operation.ROTATE_KEYS, {"restore", "token"}),
        (Operation.BACKUP, {"restore"}),
        (Operation.RESTORE, set()),
        (Operation.RESET, set()),
        (Operation.EXPORT, set()),
    ],
)
def test_what_each_operation_keeps_off(operation, stopped_by):
    problems = {name: checked(half_done(name), operation).problems for name in NOTES}
    assert {name for name in NOTES if problems[name]} == stopped_by
    for name in stopped_by:
        [problem] = problems[name]
        assert problem.startswith("s1: ")
        assert f"is half done. Run keelson.k3s.{FINISHED_BY[name]} again" in problem


@pytest.mark.parametrize("name", NOTES)
def test_a_reboot_takes_no_server_down_in_the_middle_of_another_operation(name):
    def plan(world):
        return reboot.make_plan(world.nodes(["s2"]), world.request(operation=Operation.REBOOT))

    assert "add unfinished-operation to k3s_waive" in refused(plan(half_done(name)), "unfinished-operation")
    assert waves(plan(half_done(name, k3s_waive="unfinished-operation"))) == ["reboot s2"]


def test_site_cannot_be_told_to_go_on():
    refused(half_done("token", k3s_waive="unfinished-operation").plan(), "rotation-unfinished")


def test_the_server_that_holds_a_rotation_is_wiped_only_with_the_whole_cluster():
    def wiping(limit):
        world, findings = half_done("token"), Findings()
        reset.check(world.nodes(limit), world.request(operation=Operation.RESET), findings)
        return findings.checks

    assert [wiping(limit) for limit in (["s1"], ["s2"], None)] == [{"unfinished-operation"}, set(), set()]


def test_a_note_that_cannot_be_read_stops_its_own_operation_too():
    world = converged()
    world["s1"]["backups"]["restore"] = {"unreadable": "It is damaged."}
    assert checked(world, Operation.RESTORE).problems == ["s1: It is damaged."]


@pytest.mark.parametrize("operation", Operation)
def test_a_sliced_job_is_refused_unless_that_is_waived(operation):
    assert checked(converged(), operation, sliced=True).checks == {"sliced-job"}
    assert checked(converged(k3s_waive="Sliced_Job"), operation, sliced=True).checks == set()


def test_a_backup_is_not_taken_of_a_restore_that_is_half_done():
    world = half_done("restore")
    with pytest.raises(KeelsonError, match="A restore from /srv/bundle is half done"):
        backup.choose_server(world.nodes(), world.request(operation=Operation.BACKUP))

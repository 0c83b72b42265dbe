"""The real playbook stores a bundle in a git work tree. The nodes' replies are scripted."""

import pytest

from tests.scripted import play
from tests.unit.backup.conftest import pack
from tests.unit.plan.world import VERSION, converged
from tests.unit.test_work_tree import added, git


@pytest.fixture
def back_up(tmp_path, sqlite_file):
    git(tmp_path, "init", "project")
    replies = {"s1": {"bundling.export": {"path": str(pack(tmp_path / "bundle", sqlite_file, k3s_version=VERSION))}}}
    world = converged(k3s_backup_to=str(tmp_path / "project/backups"))
    return lambda *arguments: play(world, tmp_path, "backup", *arguments, replies=replies)


def test_git_cannot_take_the_bundle(back_up, tmp_path):
    run = back_up()
    assert not run.failed and "info/exclude" in run.output, run.output
    assert (len(list(tmp_path.glob("project/backups/*.tar.gz"))), added(tmp_path / "project")) == (1, [])


def test_only_a_sealed_bundle_goes_where_a_rule_lets_it_in(back_up, tmp_path):
    (tmp_path / "project/.gitignore").write_text("!backups/*")
    run = back_up()
    assert run.failed and run.calls == [("s1", "survey.survey")] and "`!backups/*`" in run.output, run.output
    assert not back_up("--check", "--extra-vars=k3s_backup_passphrase=sesame").failed

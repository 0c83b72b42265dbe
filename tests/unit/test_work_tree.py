"""`git add -A` cannot take a file with credentials that a run has written into a work tree."""

import subprocess

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.access import work_tree
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import bundle

from tests.scripted import play
from tests.unit.plan.world import converged


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def added(folder):
    git(folder, "add", "-A")
    return git(folder, "ls-files", "-z").split("\0")[:-1]


@pytest.fixture
def project(tmp_path):
    git(tmp_path, "init", "project")
    return tmp_path / "project"


def test_export_is_kept_out_and_says_so_once(tmp_path, project):
    world = converged(k3s_export_path=str(project / "vars/k3s.yml"))
    first, second = (play(world, tmp_path, "export") for _ in range(2))
    assert not first.failed and (project / "vars/k3s.yml").is_file(), first.output
    assert (added(project), "info/exclude" in first.output, "info/exclude" in second.output) == ([], True, False)


def write(path, **options):
    work_tree.keep_out(str(path), **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("key")


@pytest.mark.parametrize("name", ["k3s.kubeconfig", "new [1]/a*b ", "#x", "!x", ":x"])
def test_that_file_alone_is_kept_out(project, name):
    (project / ".git/info/exclude").write_text("mine")
    for other in ("mine", "inventory.yml"):
        (project / other).touch()
    write(project / name)
    assert added(project) == ["inventory.yml"]


def test_one_rule_serves_all_bundles_of_a_folder(project):
    (project / ".git/info/exclude").write_text("")
    for name in ("k3s-0a1b2c3d-20270101T000000Z.tar.gz", "k3s-0a1b2c3d-20270102T000000Z.tar.gz.age"):
        write(project / "backups" / name, like=bundle.ANY_NAME)
    (project / "backups/README").touch()
    assert added(project) == ["backups/README"]
    assert len((project / ".git/info/exclude").read_text().splitlines()) == 1


def test_a_linked_work_tree_is_served_too(tmp_path, project):
    git(project, "-c", "user.name=n", "-c", "user.email=n@example.org", "commit", "--allow-empty", "-m", "first")
    git(project, "worktree", "add", "../linked")
    write(tmp_path / "linked/k3s.kubeconfig")
    assert added(tmp_path / "linked") == []


def test_nothing_is_done_where_nothing_is_at_risk(tmp_path, project, capsys):
    (project / ".gitignore").write_text("*.kubeconfig")
    before = (project / ".git/info/exclude").read_text()
    for folder in (project, tmp_path):
        write(folder / "k3s.kubeconfig")
    assert ((project / ".git/info/exclude").read_text(), tuple(capsys.readouterr())) == (before, ("", ""))


def test_what_no_rule_can_keep_out_is_warned_of(project, monkeypatch):
    warnings = []
    monkeypatch.setattr(work_tree.Display(), "warning", warnings.append)
    (project / "tracked").touch()
    (project / ".gitignore").write_text("!wanted")
    added(project)
    for name in ("tracked", "wanted"):
        write(project / name)
    tracked, wanted = warnings
    assert "git rm --cached tracked" in tracked and "Remove that rule" in wanted

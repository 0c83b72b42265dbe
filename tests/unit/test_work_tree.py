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


@pytest.mark.parametrize(
    ("rules", "way_out"),
    [
        ("!wanted", "Remove the rule `!wanted` from"),
        ("*\n!*/\n!want*", "`!want*`"),
        ("!wanted\nwanted", None),
        ("", None),
    ],
)
def test_a_rule_that_lets_it_in_is_named(project, rules, way_out):
    (project / ".gitignore").write_text(rules)
    said = work_tree.exposure(str(project / "new/wanted"))
    assert way_out in said if way_out else said is None
    write(project / "new/wanted")
    assert ("new/wanted" in added(project)) == bool(way_out)


def test_rules_that_cannot_be_added_to_are_named(project):
    (project / ".git/info/exclude").unlink()
    (project / ".git/info").rmdir()
    (project / ".git/info").touch()
    assert "Add /key to .gitignore" in work_tree.exposure(str(project / "key"))


def tracked(project, name):
    """Have git track a file that is no longer on the disk."""
    (project / name).touch()
    added(project)
    (project / name).unlink()
    return str(project / name)


@pytest.mark.parametrize(
    ("variable", "name"),
    [
        ("k3s_kubeconfig", "admin"),
        pytest.param("k3s_kubeconfig", "admin.1.bak", marks=pytest.mark.long),
        pytest.param("k3s_kubeconfig_merge_into", "admin", marks=pytest.mark.long),
    ],
)
def test_a_kubeconfig_that_git_tracks_stops_the_plan(tmp_path, project, variable, name):
    tracked(project, name)
    world = converged().set(k3s_config={"debug": True}, k3s_kubeconfig=str(tmp_path / "own"))
    run = play(world.set(**{variable: str(project / "admin")}), tmp_path, "site")
    assert run.failed and run.calls == [("s1", "survey.survey")], run.output
    assert f"rm --cached -- {name}`" in " ".join(run.output.split())


def test_the_way_out_works(project):
    path = tracked(project, "my key")
    command = work_tree.exposure(path).split("`")[3]
    subprocess.run(command, shell=True, cwd="/", check=True)
    assert work_tree.exposure(path) is None


def test_an_export_with_credentials_is_not_written_to_a_tracked_file_unless_that_is_waived(tmp_path, project):
    world = converged(k3s_export_path=tracked(project, "k3s.yml"), k3s_config={"etcd-s3-secret-key": "hush-hush"})
    run = play(world, tmp_path, "export")
    assert run.failed and "tracked-credentials" in run.output and not (project / "k3s.yml").exists(), run.output
    run = play(world.set(k3s_waive="tracked-credentials"), tmp_path, "export")
    assert not run.failed and "hush-hush" in (project / "k3s.yml").read_text(), run.output

"""What publishing needs: Galaxy's importer, licences, READMEs, the changelog, and the workflows' linter."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.docs import reference, sources
from tests.lab import conda
from tests.lab.base import CACHE, CHECKOUT, run
from tests.packaging import changelog, public_names, releases, tools
from tests.packaging.releases import VERSION


def test_galaxy_imports_the_tarball(tarball, tmp_path):
    programs = tools.publishing_tools()
    (tmp_path / "importer.cfg").write_text("[galaxy-importer]\nRUN_ANSIBLE_LINT = False\nLOG_LEVEL_MAIN = WARNING\n")
    settings = {"GALAXY_IMPORTER_CONFIG": "importer.cfg", "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    tools.as_stranger([programs / "python", "-m", "galaxy_importer.main", tarball], tmp_path, tmp_path, settings)
    found = {each["name"] for each in json.loads((tmp_path / "importer_result.json").read_text())["contents"]}
    assert {"k3s_server", "k3s_server_config"} <= found


def test_ansible_doc_lists_the_public_modules_first(installed):
    argv = [Path(sys.executable).with_name("ansible-doc"), "--list_files", "keelson.k3s"]
    names = [line.split()[0] for line in tools.as_stranger(argv, installed.parent, installed).stdout.splitlines()]
    private = ["._" in name for name in names]
    assert (private[0], private) == (False, sorted(private))


def test_every_plugin_names_its_licence():
    plugins = CHECKOUT.glob("plugins/**/*.py")
    assert [path for path in plugins if "GNU General Public License v3.0+" not in path.read_text()[:200]] == []


def test_the_roles_readmes_are_current():
    wanted = reference.role_readmes()
    assert {path: path.read_text() for path in wanted} == wanted, "Run: .venv/bin/python -m tests.docs.reference"


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(CHECKOUT / "changelogs", tmp_path / "changelogs")
    for name in ("galaxy.yml", "CHANGELOG.md"):
        shutil.copy(CHECKOUT / name, tmp_path)
    return tmp_path


def test_the_changelog_is_the_one_that_its_data_gives_and_ansibles_tool_leaves_it_so(copy):
    programs = tools.publishing_tools()
    for command in (["lint"], ["lint-changelog-yaml", changelog.DATA], ["generate"]):
        tools.as_stranger([programs / "antsibull-changelog", *command], copy, copy, {"PATH": str(programs)})
    assert (copy / "CHANGELOG.md").read_text() == changelog.text(CHECKOUT), "Run: make release"


def test_the_changelog_is_plain_text_with_the_fragments_folded_in(copy):
    fragment = {"release_summary": "Set ``k3s_x`` first.", "bugfixes": ["A (new) fix_of ``a - b``,\n as 0.3.0 had."]}
    (copy / "changelogs/fragments/zz.yml").write_text(json.dumps(fragment))
    texts = []
    for _ in range(2):
        changelog.fold(copy, VERSION, "2030-01-02")
        texts.append(changelog.text(copy))
    newest = texts[0].split("\n## ")[1]
    assert newest.startswith(f"{VERSION} (2030-01-02)\n") and "\n\nSet `k3s_x` first.\n\n### " in newest
    assert newest.endswith("\n- A (new) fix_of `a - b`, as 0.3.0 had.\n")
    assert re.findall(r"</?\w+[ >]|&\w+;|\\|``", texts[0]) == []
    assert texts[1] == texts[0]


def test_a_fragment_with_an_unknown_section_is_named_and_kept(copy):
    (path := copy / "changelogs/fragments/zz.yml").write_text("bugfix: [A fix.]")
    with pytest.raises(SystemExit, match=r"zz\.yml has `bugfix`"):
        changelog.fold(copy, VERSION, "2030-01-02")
    assert path.exists()


def test_this_version_is_recorded_and_its_changelog_has_every_new_waiver():
    changes = sources.load(changelog.DATA)["releases"][VERSION]
    assert VERSION in releases.commits() and (releases.FOLDER / f"{VERSION}.txt").exists(), "Run: make release"
    said = json.dumps(changes) + "".join(path.read_text() for path in CHECKOUT.glob("changelogs/fragments/*"))
    new = public_names.current() - releases.names(before=VERSION)
    assert [line for line in new if line.startswith("waiver ") and f"``{line.split()[1]}``" not in said] == []


def test_the_workflows_pass_actionlint():
    program = conda.programs(CACHE / "tools/actionlint", "actionlint") / "actionlint"
    run([program, *sorted(CHECKOUT.glob(".github/workflows/*.yml"))])

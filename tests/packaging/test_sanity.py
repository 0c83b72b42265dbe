"""The checks of `ansible-test sanity`, on the installed tarball.

That command fetches its pip from a site of its own, so each check's program is run directly, with its options.
"""

import json
import os
import sys
from pathlib import Path

import ansible
import ansible_test
import pytest

from tests.lab.base import TOOLS
from tests.packaging import tools
from tests.packaging.releases import VERSION

UTILITIES = Path(ansible_test.__file__).parent / "_util"
CHECKS = UTILITIES / "controller/sanity"
# test_publishing.py lints the changelog.
CODE_SMELLS = sorted({path.stem for path in CHECKS.glob("code-smell/*.json")} - {"changelog"})


class Collection:
    def __init__(self, installed):
        self.installed, self.root = installed, installed / "ansible_collections/keelson/k3s"

    def files(self, *patterns):
        found = (path for pattern in patterns for path in self.root.glob(pattern) if path.is_file())
        names = sorted(str(path.relative_to(self.root)) for path in found if "__pycache__" not in path.parts)
        assert names
        return names

    def says(self, *argv, paths=(), **env):
        """Everything that a check prints. Most take their paths on standard input."""
        options = {"cwd": self.root, "input": "\n".join(paths), "check": False}
        done = tools.as_stranger(argv, self.installed.parent, self.installed, env, **options)
        return done.stdout + done.stderr or (f"exit code {done.returncode}" if done.returncode else "")


@pytest.fixture(scope="module")
def collection(installed):
    return Collection(installed)


@pytest.mark.parametrize("check", CODE_SMELLS)
def test_code_smell(collection, check):
    scope = json.loads((CHECKS / f"code-smell/{check}.json").read_text())
    prefixes, endings = scope.get("prefixes", [""]), scope.get("extensions", scope.get("files", [""]))
    paths = [name for name in collection.files("**/*") if name.startswith((*prefixes,)) and name.endswith((*endings,))]
    assert collection.says(sys.executable, CHECKS / f"code-smell/{check}.py", paths=paths) == ""


@pytest.mark.parametrize(("kind", "folder"), [("module", "modules"), ("lookup", "lookup"), ("callback", "callback")])
def test_validate_modules(collection, kind, folder):
    argv = [sys.executable, CHECKS / "validate-modules/validate.py", "--format=json", "--arg-spec"]
    argv += [f"--plugin-type={kind}", f"--collection-version={VERSION}"]
    argv += ["--collection", "ansible_collections/keelson/k3s"]
    said = collection.says(*argv, *collection.files(f"plugins/{folder}/**/*.py"))
    assert said.startswith("{"), said
    assert {path: report["errors"] for path, report in json.loads(said).items() if report["errors"]} == {}


@pytest.mark.parametrize(("kind", "folder"), [("module", "modules"), ("lookup", "lookup"), ("callback", "callback")])
def test_ansible_doc(collection, kind, folder):
    paths = (Path(name).relative_to(f"plugins/{folder}") for name in collection.files(f"plugins/{folder}/**/*.py"))
    names = {".".join(("keelson.k3s", *path.with_suffix("").parts)) for path in paths}
    assert set(json.loads(collection.says(TOOLS / "ansible-doc", "--json", f"--type={kind}", *names))) == names


def test_yamllint(collection):
    paths = collection.files("**/*.yml", "**/*.yaml", "plugins/**/*.py")
    assert json.loads(collection.says(sys.executable, CHECKS / "yamllint/yamllinter.py", paths=paths))["messages"] == []


@pytest.mark.long  # ruff has nearly the same rules
def test_pep8(collection):
    ignored = ",".join(line for line in (CHECKS / "pep8/current-ignore.txt").read_text().split("\n") if line.isalnum())
    argv = [tools.publishing_tools() / "pycodestyle", "--max-line-length=160", f"--ignore={ignored}"]
    assert collection.says(*argv, *collection.files("**/*.py")) == ""


@pytest.mark.long
def test_pylint(collection):
    """Less the rule against the name `_`, which Ansible keeps for translations."""
    plugins = ",".join(path.stem for path in CHECKS.glob("pylint/plugins/*.py"))
    argv = [tools.publishing_tools() / "pylint", f"--rcfile={CHECKS}/pylint/config/collection.cfg", "--score=n"]
    argv += [f"--load-plugins={plugins}", "--py-version=3.9", "--persistent=n", f"--collection-version={VERSION}"]
    argv += ["--collection-name=keelson.k3s", f"--collection-path={collection.root}", "--disable=disallowed-name"]
    paths = {
        f"ANSIBLE_TEST_{kind.upper()}_PATH": f"{collection.root}/plugins/{kind}/"
        for kind in ("modules", "module_utils")
    }
    search = f"{CHECKS}/pylint/plugins{os.pathsep}{collection.installed}"
    said = collection.says(*argv, *collection.files("**/*.py"), PYTHONPATH=search, **paths)
    assert said == "", said


@pytest.mark.long  # test_pythons.py imports the same on Python 3.9
@pytest.mark.parametrize("kind", ["module", "plugin"])
def test_import(collection, kind, tmp_path):
    """With none of the packages of requirements.txt, but for the cryptography that Ansible brings."""
    (tmp_path / "ansible").symlink_to(Path(ansible.__file__).parent)
    for_nodes = collection.files("plugins/modules/**/*.py", "plugins/module_utils/**/*.py")
    paths = for_nodes if kind == "module" else sorted({*collection.files("plugins/**/*.py")} - {*for_nodes})
    settings = {
        "PYTHONPATH": str(tmp_path),
        "SANITY_TEMP_PATH": str(tmp_path),
        "SANITY_IMPORTER_TYPE": kind,
        "SANITY_COLLECTION_FULL_NAME": "keelson.k3s",
        "SANITY_EXTERNAL_PYTHON": sys.executable,
        "SANITY_YAML_TO_JSON": str(UTILITIES / "controller/tools/yaml_to_json.py"),
    }
    python = tools.python("3.9") if kind == "module" else tools.publishing_tools() / "python"
    assert collection.says(python, UTILITIES / "target/sanity/import/importer.py", paths=paths, **settings) == ""

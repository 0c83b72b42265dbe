"""What each release has promised: its public names, and the commit whose stored formats later ones must open."""

from pathlib import Path

import yaml

from tests.docs import sources

FOLDER = Path(__file__).with_name("released")
COMMITS = FOLDER / "commits.yml"
VERSION = sources.load("galaxy.yml")["version"]


def number(version):
    return tuple(map(int, version.split(".")))


def commits():
    return yaml.safe_load(COMMITS.read_text())


def names(before=None):
    """Return the names of all releases, or of those before a version. A release's file has those that it added."""
    files = (path for path in FOLDER.glob("*.txt") if not before or number(path.stem) < number(before))
    return {line for path in files for line in path.read_text().splitlines()}

"""The README's first command, in a fresh clone, with no .venv, an empty home and none of the lab's caches."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.lab import pods
from tests.lab.base import CACHE, TOOLS, run
from tests.packaging import tools
from tests.scripted import NO_MIRROR

pytestmark = [pytest.mark.lab, pytest.mark.long]
OURS = ("ANSIBLE_", "K3S_", "KEELSON_LAB", "MAKE", "PYTHON", "VIRTUAL_ENV", "XDG_CACHE", "INVENTORY")


@pytest.fixture
def make(tmp_path):
    """Runs a target in the clone. The stable release cannot be had, so `make cluster` falls back to the stand-in."""
    clone = tools.copy_of_checkout(tmp_path / "clone")
    # Not under /tmp, which the hosts have of their own, and readable by their users.
    cache = Path(tempfile.mkdtemp(prefix=f"{CACHE.name}-", dir=CACHE.parent))
    cache.chmod(0o755)
    (tmp_path / "home").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
    env["PATH"] = os.pathsep.join(each for each in env["PATH"].split(os.pathsep) if Path(each) != TOOLS)
    env |= {"HOME": str(tmp_path / "home"), "KEELSON_LAB": "firstuse", "KEELSON_LAB_CACHE": str(cache)}
    env["K3S_CHANNEL_MIRROR"] = NO_MIRROR

    def target(name):
        done = run(["make", name], cwd=clone, env=env, timeout=2400)
        return done.stdout + done.stderr

    yield target
    target("down")
    shutil.rmtree(cache)


def test_make_cluster_ends_with_pods_that_serve_and_a_volume(make):
    if reason := pods.unavailable():
        pytest.skip(reason)
    output = make("cluster")
    assert "Installing the pinned tools" in output
    assert output.count("fetched http://web from pods on ") == 3
    assert "was bound on agent-1, and its pod wrote" in output
    assert "The cluster is up" in output
    assert " s (3 of 3)" in output and "Finished in " in output

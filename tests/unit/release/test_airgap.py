"""Filling the offline folder, and the check that it is whole."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.folder import Folder
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.source import Source

from tests.unit.host.trees import VERSION, Tree, make_plan

AT = "/v1.31.4%2Bk3s1"
IMAGES = "k3s-airgap-images-amd64.tar.zst"


@pytest.fixture
def fill(mirror, tmp_path):
    for arch, binary in (("amd64", "k3s"), ("arm64", "k3s-arm64")):
        files = {binary: f"{arch} {VERSION}".encode(), f"k3s-airgap-images-{arch}.tar.zst": f"{arch} images".encode()}
        listing = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items())
        files[f"sha256sum-{arch}.txt"] = listing.encode()
        mirror.routes.update({f"{AT}/{name}": data for name, data in files.items()})
    source = Source(mirror.url, mirror.url, None, None, str(tmp_path), {})
    folder = str(tmp_path / "releases" / str(VERSION))
    return lambda images=True, write=True: source.fill(folder, VERSION, "amd64", images=images, write=write)


def test_only_what_is_missing_or_damaged_is_fetched(fill, tmp_path):
    assert fill(write=False) == ["k3s", IMAGES, "sha256sum-amd64.txt"]
    assert not (tmp_path / "releases").exists()
    fill()
    assert fill() == []
    (tmp_path / "releases" / str(VERSION) / IMAGES).write_text("cut sho")
    assert fill() == [IMAGES]
    assert [asset.name for asset in Folder(str(tmp_path / "releases")).assets(VERSION, "amd64")] == ["k3s", IMAGES]


def test_a_failed_fetch_leaves_a_folder_that_is_refused(fill, mirror, tmp_path):
    mirror.routes[f"{AT}/{IMAGES}"] = b"of another release"
    with pytest.raises(KeelsonError, match="SHA-256"):
        fill()
    with pytest.raises(KeelsonError, match="lacks sha256sum"):
        Folder(str(tmp_path / "releases")).assets(VERSION, "amd64")


def test_missing_images_are_refused_unless_they_come_from_elsewhere(fill, tmp_path):
    def findings(**more):
        node = Tree(tmp_path / "host").node("s1", "192.0.2.1", k3s_airgap_dir=str(tmp_path / "releases"), **more)
        return make_plan(node).findings

    fill(images=False)
    assert f"lacks {IMAGES}" in findings().problems[0]
    assert findings(k3s_airgap_images="no").problems == []
    assert findings(config={"system-default-registry": "registry.example"}).problems == []
    (tmp_path / "releases" / str(VERSION) / "k3s-airgap-images-amd64.tar").write_text("my own")
    assert (findings().problems, "taken on trust" in findings().warnings[0]) == ([], True)
    fill()
    assert (findings().problems, findings().warnings) == ([], [])


def airgap(answers):
    argv = [Path(sys.executable).with_name("ansible-playbook"), "playbooks/airgap.yml", "-e", answers]
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    done = subprocess.run(argv, cwd=Path(__file__).parents[3], env=env, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.usefixtures("fill")
def test_the_playbook_follows_a_channel_for_each_architecture_with_no_inventory(mirror, tmp_path):
    mirror.routes["/stable"] = f"{mirror.url}/tag/{VERSION}"
    answers = f"k3s_airgap_dir={tmp_path}/out k3s_airgap_architectures=x86_64,ARM64"
    answers += f" k3s_release_url={mirror.url} k3s_channel_url={mirror.url}"
    airgap(answers)
    assert len(list((tmp_path / "out" / str(VERSION)).iterdir())) == 6


def test_the_playbook_fetches_every_stop_of_a_route(mirror, tmp_path):
    route = ["v1.32.13+k3s1", "v1.33.10+k3s1", "v1.34.3+k3s1"]
    for stop in route:
        at = f"/{stop.replace('+', '%2B')}"
        mirror.routes[f"{at}/k3s"] = stop.encode()
        mirror.routes[f"{at}/sha256sum-amd64.txt"] = f"{hashlib.sha256(stop.encode()).hexdigest()}  k3s\n".encode()
    answers = "k3s_airgap_from=1.31.4 k3s_version=v1.34.3 k3s_airgap_images=no"
    airgap(f"{answers} k3s_airgap_dir={tmp_path}/out k3s_release_url={mirror.url}")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == route

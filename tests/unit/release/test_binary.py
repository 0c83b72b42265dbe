import hashlib
import os

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node import binary, layout
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import installed

OLD, NEW = "v1.30.9+k3s1", "v1.31.4+k3s1"


def program(version):
    return f"#!/bin/sh\necho 'k3s version {version} (abcdef12)'\n".encode()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    monkeypatch.setattr(layout, "BINARY", str(folder / "k3s"))
    monkeypatch.setattr(layout, "STAGED_BINARY", str(folder / ".k3s.staged"))
    monkeypatch.setattr(layout, "TOOL_LINKS", tuple(str(folder / name) for name in ("new-tool", "own-tool", "sh")))
    return folder


@pytest.fixture
def upload(tmp_path):
    def make(content, kind="binary", name="k3s"):
        (tmp_path / name).write_bytes(content)
        sha256 = hashlib.sha256(content).hexdigest()
        return {"kind": kind, "name": name, "sha256": sha256, "upload": str(tmp_path / name)}

    return make


def test_stage_then_activate(folder, upload, tmp_path):
    assets, data = [upload(program(NEW)), upload(b"layers", "images", "images.tar")], str(tmp_path / "data")
    assert binary.missing_files(assets, data, True) == {"names": ["k3s", "images.tar"]}
    binary.stage(assets, NEW, data, {})
    assert installed.collect() is None
    assert binary.missing_files(assets, data, True) == {"names": []}
    assert (tmp_path / "data/agent/images/images.tar").read_bytes() == b"layers"
    (folder / "own-tool").write_text("mine")
    assert (binary.activate(NEW), binary.activate(NEW)) == (True, False)
    assert installed.collect()["version"] == NEW
    assert binary.missing_files(assets, data, True) == {"names": []}
    assert sorted(os.listdir(folder)) == ["k3s", "new-tool", "own-tool"]
    assert (os.readlink(folder / "new-tool"), (folder / "own-tool").read_text()) == ("k3s", "mine")


def test_a_staged_binary_of_another_version_is_never_activated(folder, upload):
    old = upload(program(OLD))
    binary.stage([old], OLD, "", {})
    with pytest.raises(KeelsonError, match="neither installed nor staged"):
        binary.activate(NEW)
    binary.activate(OLD)
    binary.stage([upload(program(NEW))], NEW, "", {})
    assert binary.activate(OLD) is False
    binary.missing_files([old], "", False)
    assert (folder / ".k3s.staged").exists()
    binary.missing_files([old], "", True)
    assert not (folder / ".k3s.staged").exists()


@pytest.mark.parametrize(
    ("content", "change", "cause"),
    [
        (program(OLD), {}, r"says that it is v1\.30\.9"),
        (b"\x7fELF" + bytes(100), {}, "architecture"),
        (program(NEW), {"sha256": "0" * 64}, "arrived with the SHA-256"),
    ],
)
def test_a_bad_binary_leaves_nothing(folder, upload, content, change, cause):
    with pytest.raises(KeelsonError, match=cause):
        binary.stage([{**upload(content), **change}], NEW, "", {})
    assert os.listdir(folder) == []


def test_the_node_fetches_through_the_given_proxy(folder, mirror, serve):
    proxy = serve()
    proxy.routes[f"{mirror.url}/k3s"] = program(NEW)
    sha256 = hashlib.sha256(program(NEW)).hexdigest()
    asset = {"kind": "binary", "name": "k3s", "sha256": sha256, "url": f"{mirror.url}/k3s"}
    binary.stage([asset], NEW, "", {"HTTP_PROXY": proxy.url, "NO_PROXY": ""})
    assert (folder / ".k3s.staged").read_bytes() == program(NEW)


def test_a_broken_binary_has_a_stamp_but_no_version(folder):
    folder.mkdir()
    (folder / "k3s").write_bytes(b"junk")
    assert installed.collect() == {"version": None, "stamp": f"4:{(folder / 'k3s').stat().st_mtime_ns}"}

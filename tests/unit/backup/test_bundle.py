import gzip
import io
import json
import os
import pty
import random
import re
import subprocess
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import age, bundle

from tests.unit.backup.conftest import PASSWORD, RETIRED, pack
from tests.unit.backup.programs import program

DATA = Path(__file__).parent / "data"
REFUSED = r"damaged|does not open|not one made by"


@pytest.fixture
def opened(tmp_path):
    def open_bytes(content, passphrase=""):
        (tmp_path / "given").write_bytes(content)
        return bundle.open_backup(str(tmp_path / "given"), "The file", passphrase, str(tmp_path))

    return open_bytes


@pytest.fixture
def cheap_keys(monkeypatch):
    monkeypatch.setattr(age, "_WORK", 4)


def encrypted(content, passphrase="pass"):
    target = io.BytesIO()
    age.encrypt(io.BytesIO(content), target, passphrase)
    return target.getvalue()


def zipped(content):
    target = io.BytesIO()
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("on-demand-server-1", content)
    return target.getvalue()


def packed(snapshot, tmp_path, **facts):
    return pack(tmp_path / "packed", snapshot, **facts).read_bytes()


def test_every_packing_gives_the_same_datastore(snapshot, opened, tmp_path, cheap_keys):
    bare, whole = snapshot.read_bytes(), packed(snapshot, tmp_path)
    sums = set()
    for content in (bare, zipped(bare), encrypted(bare), whole, encrypted(whole)):
        backup = opened(content, "pass")
        assert Path(backup.datastore.path).read_bytes() == bare
        assert str(backup.datastore.version) == "v1.31.4+k3s1"
        sums.add(backup.sha256)
    assert len(sums) == 1
    assert backup.token == f"K10::server:{PASSWORD}"


def test_only_the_token_of_the_time_unlocks(snapshot, opened):
    datastore = opened(snapshot.read_bytes()).datastore
    assert {name: file["time"] for name, file in datastore.unlock(PASSWORD).items()} == {
        "tls/server-ca.crt": 1714979289
    }
    assert [datastore.unlock(wrong) for wrong in (RETIRED, "", PASSWORD.upper())] == [None] * 3


def flipped(content, place, bit):
    return content[:place] + bytes([content[place] ^ 1 << bit]) + content[place + 1 :]


def unpacked(content):
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return [archive.read(entry) for entry in archive.infolist()]
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


def refused_or_whole(opened, content, changed):
    """A changed bit may alter nothing that is packed: it can point deflate at another copy of the same bytes."""
    try:
        opened(changed, "pass")
    except KeelsonError as error:
        refusal = str(error)
    else:
        assert unpacked(changed) == unpacked(content)
        return
    assert re.search(REFUSED, refusal)


@pytest.mark.parametrize("kind", ["bundle", "encrypted", "etcd", "zip", "sqlite"])
def test_damage_anywhere_is_refused(kind, etcd_file, sqlite_file, opened, tmp_path, cheap_keys):
    bare, whole = etcd_file.read_bytes(), packed(etcd_file, tmp_path)
    forms = {"bundle": whole, "encrypted": encrypted(whole), "etcd": bare, "zip": zipped(bare)}
    content, chance = forms.get(kind) or sqlite_file.read_bytes(), random.Random(1)
    lengths = [0, 1, 30, len(content) - 4096, *chance.sample(range(len(content) - 4096), 30)]
    damaged = [content[:length] for length in lengths]
    if kind != "sqlite":  # a bare SQLite file has no checksum
        damaged += [content[:-1], content[:-9]]
        for place in chance.sample(range(100, len(content) - 150), 30):
            refused_or_whole(opened, content, flipped(content, place, 4))
    for each in damaged:
        with pytest.raises(KeelsonError, match=REFUSED):
            opened(each, "pass")


def test_damage_to_a_zip_files_headers_is_called_damage(etcd_file, opened):
    content = zipped(etcd_file.read_bytes())
    for place in (*range(30), *range(content.rindex(b"PK\x01\x02"), len(content))):
        for bit in range(8):
            refused_or_whole(opened, content, flipped(content, place, bit))


def test_a_damaged_manifest_is_not_taken_for_a_newer_format(sqlite_file, opened, tmp_path):
    stored = gzip.compress(gzip.decompress(packed(sqlite_file, tmp_path)), compresslevel=0)
    with pytest.raises(KeelsonError, match="is damaged"):
        opened(stored.replace(b'"format": 2', b'"format": 3', 1))


def test_format_1_still_opens(sqlite_file, opened, tmp_path):
    earlier = gzip.decompress(packed(sqlite_file, tmp_path)).replace(b'"format": 2', b'"format": 1', 1)
    assert opened(gzip.compress(earlier)).manifest["format"] == 1


def test_a_member_that_was_swapped_is_refused(sqlite_file, opened, tmp_path):
    swapped = gzip.decompress(packed(sqlite_file, tmp_path)).replace(b"server:the-token", b"server:not-token")
    with pytest.raises(KeelsonError, match="its token does not match the manifest"):
        opened(gzip.compress(swapped))


@pytest.mark.parametrize(
    ("manifest", "message"),
    [({"kind": "keelson.k3s backup", "format": 3, "sha256": {}}, "format 3, from a newer"), ([], "not one made by")],
)
def test_other_archives_are_named(manifest, message, opened):
    target, text = io.BytesIO(), json.dumps(manifest).encode()
    with tarfile.open(fileobj=target, mode="w:gz") as archive:
        entry = tarfile.TarInfo("manifest.json")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    with pytest.raises(KeelsonError, match=message):
        opened(target.getvalue())


def test_a_missing_or_wrong_passphrase_is_named(sqlite_file, opened, cheap_keys):
    content = encrypted(sqlite_file.read_bytes())
    with pytest.raises(KeelsonError, match="is encrypted"):
        opened(content)
    with pytest.raises(KeelsonError, match="k3s_backup_passphrase does not open"):
        opened(content, "Pass")


@pytest.mark.parametrize("size", [0, 1, 65535, 65536, 65537, 131072])
def test_encryption_at_the_edges_of_its_chunks(size, cheap_keys):
    content, clear = random.Random(size).randbytes(size), io.BytesIO()
    sealed = encrypted(content)
    age.decrypt(io.BytesIO(sealed), clear, "pass")
    assert clear.getvalue() == content
    with pytest.raises(ValueError, match="does not decrypt"):
        age.decrypt(io.BytesIO(sealed[: -((size - 1) % 65536 + 17 if size else 16)]), io.BytesIO(), "pass")


def test_age_and_tar_open_a_bundle_without_the_collection(sqlite_file, tmp_path, cheap_keys):
    (tmp_path / "b.age").write_bytes(encrypted(packed(sqlite_file, tmp_path), "é pass"))
    ours, theirs = pty.openpty()  # age reads a passphrase only from a terminal
    argv = ["setsid", "--ctty", "--wait", program("age"), "--decrypt", "-o", "b.tar.gz", "b.age"]
    with subprocess.Popen(argv, cwd=tmp_path, stdin=theirs) as process:
        os.close(theirs)
        assert b"passphrase" in os.read(ours, 100)
        os.write(ours, "é pass\n".encode())
        assert process.wait(30) == 0
    os.close(ours)
    subprocess.run(["tar", "xf", "b.tar.gz"], cwd=tmp_path, check=True)
    assert (tmp_path / "datastore").read_bytes() == sqlite_file.read_bytes()


def test_a_large_backup_is_never_held_in_memory(sqlite_file, tmp_path, cheap_keys):
    large = tmp_path / "large"
    large.write_bytes(sqlite_file.read_bytes() + random.Random(0).randbytes(1 << 20) * 24)
    age.encrypt(io.BytesIO(), io.BytesIO(), "so that the imports are done")
    tracemalloc.start()
    try:
        with pack(tmp_path / "packed", large).open("rb") as clear, (tmp_path / "sealed").open("wb") as sealed:
            age.encrypt(clear, sealed, "pass")
        backup = bundle.open_backup(str(tmp_path / "sealed"), "The file", "pass", str(tmp_path))
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert os.path.getsize(backup.datastore.path) == large.stat().st_size


def test_a_bundle_of_format_1_still_opens(opened):
    backup = opened((DATA / "format-1.tar.gz.age").read_bytes(), "format one")
    assert (backup.manifest["format"], backup.datastore.kind) == (1, "sqlite")
    assert backup.manifest["settings"]["service_cidrs"] == ["10.43.0.0/16"]
    assert "tls/server-ca.crt" in backup.datastore.unlock(backup.token.rpartition(":")[2])

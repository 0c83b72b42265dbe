import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.source import Source, architecture
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

NAME = "v1.31.4+k3s1"
VERSION = Version.parse(NAME)


def elf(text=NAME, machine=62):
    return b"\x7fELF" + bytes(14) + machine.to_bytes(2, "little") + text.encode() + b"\0"


def sha(data):
    return hashlib.sha256(data).hexdigest()


def files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")


@pytest.fixture
def source(mirror, tmp_path):
    mirror.publish(NAME, elf())

    def make(folder=None, cache=None, home=tmp_path / "home"):
        url = f" {mirror.url.replace('://', '://ops:s3cr@')}/ "
        return Source(url, url, folder and str(folder), cache, str(tmp_path / "scratch"), {"HOME": str(home)})

    return make


def release(folder, binary):
    folder.mkdir(exist_ok=True)
    (folder / "k3s").write_bytes(binary)
    (folder / "sha256sum-amd64.txt").write_text(f"{sha(binary)}  k3s\n")
    return folder


def test_architectures():
    assert [architecture(name) for name in ("x86_64", "aarch64", "armv7l", "armv8l")] == [
        "amd64",
        "arm64",
        "arm",
        "arm",
    ]
    for name in ("riscv64", "armv6l", "i686"):
        with pytest.raises(KeelsonError, match=name):
            architecture(name)


def test_a_channel_is_read_from_its_redirect(source, mirror):
    mirror.routes.update({"/stable": "/moved/stable", "/moved/stable": "/tag/v1.31.4%2Bk3s1", "/v1.99": b"a page"})
    assert source().resolve("stable") == VERSION
    assert [path for path, _ in mirror.requests] == ["/stable", "/moved/stable"]
    with pytest.raises(KeelsonError, match="not a channel"):
        source().resolve("v1.99")


def test_concurrent_runs_fetch_once_and_later_ones_not_at_all(source, mirror, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: source().obtain(VERSION, "amd64", download=True), range(4)))
    (asset,) = source().obtain(VERSION, "amd64", download=True)
    assert results == [[asset]] * 4
    assert (asset.sha256, Path(asset.path).read_bytes()) == (sha(elf()), elf())
    assert Path(asset.path).is_relative_to(tmp_path / "home/.cache")
    assert "s3cr" not in repr(asset)
    assert len(mirror.requests) == 2


@pytest.mark.parametrize("name", ["k3s", "sha256sum-amd64.txt"])
def test_a_corrupt_cache_is_mended(source, name):
    (asset,) = source().obtain(VERSION, "amd64", download=True)
    Path(asset.path).with_name(name).write_text(f"{'1' * 64}  k3s\n")
    assert source().obtain(VERSION, "amd64", download=True) == [asset]
    assert Path(asset.path).read_bytes() == elf()


def test_a_wrong_download_is_not_kept(source, mirror, tmp_path):
    mirror.routes["/v1.31.4%2Bk3s1/k3s"] = b"<html>Please log in</html>"
    with pytest.raises(KeelsonError, match="SHA-256"):
        source().obtain(VERSION, "amd64", download=True)
    assert files(tmp_path) == []


def test_without_download_only_the_list_is_read(source, mirror, tmp_path):
    mirror.publish(NAME, b"arm", "k3s-armhf", "arm")
    (asset,) = source().obtain(VERSION, "arm", download=False)
    assert (asset.sha256, asset.path) == (sha(b"arm"), None)
    assert asset.url.endswith("/v1.31.4%2Bk3s1/k3s-armhf")
    assert (len(mirror.requests), list(tmp_path.iterdir())) == (1, [])


def test_only_the_default_cache_falls_back(source, tmp_path):
    (blocked := tmp_path / "file").touch()
    assert Path(source(home=blocked).obtain(VERSION, "amd64", download=True)[0].path).is_relative_to(
        tmp_path / "scratch"
    )
    with pytest.raises(KeelsonError, match="k3s_cache_dir"):
        source(cache=str(blocked)).obtain(VERSION, "amd64", download=True)


def test_a_folder_needs_no_network_and_brings_its_images(source, mirror, tmp_path):
    folder = release(tmp_path / "r", elf(f"since v1.28.1+k3s1 -X k3s/pkg/version.Version={NAME} "))
    (folder / "k3s-airgap-images-amd64.tar.zst").write_bytes(b"images")
    (folder / "k3s-airgap-images-arm64.tar.zst").write_bytes(b"other")
    assert source(folder).resolve("stable") == VERSION
    binary, images = source(folder).obtain(VERSION, "amd64", download=True)
    assert (binary.path, images.kind, images.sha256) == (str(folder / "k3s"), "images", sha(b"images"))
    assert mirror.requests == []


def test_a_folder_of_versions(source, tmp_path):
    for name in ("v1.30.9+k3s1", NAME, "v1.32.0-rc1+k3s1"):
        release(tmp_path / name.replace("+", "-"), elf(name))
    resolved = [str(source(tmp_path).resolve(channel)) for channel in ("v1.30", "stable", "testing")]
    assert resolved == ["v1.30.9+k3s1", NAME, "v1.32.0-rc1+k3s1"]
    assert source(tmp_path).obtain(VERSION, "amd64", download=False)[0].sha256 == sha(elf())
    with pytest.raises(KeelsonError, match=r"no release of the channel v1\.3:"):
        source(tmp_path).resolve("v1.3")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_saved_on_windows(source, tmp_path, encoding):
    (release(tmp_path, elf()) / "sha256sum-amd64.txt").write_bytes(f"{sha(elf()).upper()} *./k3s \r\n".encode(encoding))
    assert source(tmp_path).obtain(VERSION, "amd64", download=True)[0].sha256 == sha(elf())


@pytest.mark.parametrize(
    ("binary", "listing", "cause"),
    [
        (elf(machine=183), None, "built for arm64"),
        (elf("v1.30.1+k3s2"), None, r"is k3s v1\.30\.1\+k3s2"),
        (b"", None, "no known version"),
        (elf(), f"{'1' * 64}  k3s", "damaged"),
        (elf(), f"{sha(elf())}  k3s-arm64", "no line for k3s"),
    ],
)
def test_a_bad_folder(source, tmp_path, binary, listing, cause):
    release(tmp_path, binary)
    if listing:
        (tmp_path / "sha256sum-amd64.txt").write_text(listing)
    with pytest.raises(KeelsonError, match=cause):
        source(tmp_path).obtain(VERSION, "amd64", download=True)


def test_missing_files_are_named(source, tmp_path):
    with pytest.raises(KeelsonError, match=r"k3s-arm64 and sha256sum-arm64\.txt"):
        source(release(tmp_path, elf())).obtain(VERSION, "arm64", download=True)
    with pytest.raises(KeelsonError, match="absent: No such file"):
        source(tmp_path / "absent").resolve("stable")


def publish_restic(mirror, folder, served=b"packed"):
    name = "restic_0.18.1_linux_arm.bz2"
    mirror.routes |= {f"{folder}/{name}": served, f"{folder}/SHA256SUMS": f"{sha(b'packed')}  {name}\n".encode()}


@pytest.mark.parametrize(("own", "folder"), [("", "/restic-0.18.1"), ("/own/", "/own/v0.18.1")])
def test_restic_is_fetched_once_from_its_own_mirror_or_that_of_k3s(source, mirror, own, folder):
    url = own and mirror.url + own
    publish_restic(mirror, folder, b"damaged")
    with pytest.raises(KeelsonError, match=r"its SHA-256 is .* k3s_restic_url") as error:
        source().restic(url, "arm")
    assert "s3cr" not in str(error.value)
    publish_restic(mirror, folder)
    path = source().restic(url, "arm")
    mirror.routes.clear()
    assert (source().restic(url, "arm"), Path(path).read_bytes()) == (path, b"packed")


def test_a_folder_gives_the_restic_that_airgap_put_there(source, mirror, tmp_path):
    publish_restic(mirror, "/restic-0.18.1")
    with pytest.raises(KeelsonError, match=r"lacks restic_0\.18\.1_linux_arm\.bz2"):
        source(tmp_path).restic("", "arm")
    fetched = [source().fill_restic("", f"{tmp_path}/restic-0.18.1", "arm", write=True) for _ in range(2)]
    assert fetched == [["restic_0.18.1_linux_arm.bz2", "SHA256SUMS"], []]
    Path(source(tmp_path).restic("", "arm")).write_bytes(b"damaged")
    with pytest.raises(KeelsonError, match="It is damaged"):
        source(tmp_path).restic("", "arm")

"""The user's own image archives."""

import pytest

from tests.scripted import play
from tests.unit.plan.world import converged, refused, steps, waves

IMAGES = "/var/lib/rancher/k3s/agent/images"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own").mkdir()
    for name in ("shop.tar", "._shop.tar", "k3s-airgap-images-amd64.tar.zst", "notes.txt"):
        (tmp_path / "own" / name).write_text(name)
    return tmp_path / "own"


def held(world, name):
    return sorted(path.name for path in world.file(name, IMAGES).iterdir())


def test_an_archive_comes_with_a_restart_and_goes_without(site, folder):
    world = site(1, 1).run().set("a1", k3s_images=[str(folder)])
    assert waves(world.plan()) == ["restart a1"]
    assert (waves(world.run().plan()), held(world, "a1")) == ([], ["shop.tar"])
    (folder / "shop.tar").write_text("newer")
    assert waves(world.plan()) == ["restart a1"]
    world.run().file("a1", f"{IMAGES}/shop.tar").unlink()
    assert waves(world.plan()) == ["restart a1"]
    world.run().file("a1", f"{IMAGES}/by-hand.tar").touch()
    plan = world.set("a1", k3s_images=[]).plan()
    assert (waves(plan), steps(plan)) == (["update a1"], {"a1": ["remove image archives"]})
    assert (waves(world.run().plan()), held(world, "a1")) == ([], ["by-hand.tar"])


@pytest.mark.parametrize("form", ["{0}", " {0}/shop.tar\r\n", "{0}/shop.tar, {0}", "['{0}/shop.tar', '']"])
def test_forms(site, folder, form):
    assert held(site(k3s_images=form.format(folder)).run(), "s1") == ["shop.tar"]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["absent.tar"], "absent.tar', which is not on the controller"),
        (["notes.txt"], "is no archive. k3s imports files that end in .tar, "),
        (["k3s-airgap-images-amd64.tar.zst"], "Use k3s_airgap_dir"),
        (["empty.tar"], "is empty"),
        (["bare"], "holds no archive of your own"),
        (["shop.tar", "other"], "two archives called shop.tar"),
    ],
)
def test_what_k3s_would_not_import_is_refused(site, folder, names, words):
    for name in ("bare", "other"):
        (folder / name).mkdir()
    (folder / "empty.tar").touch()
    (folder / "other/shop.tar").write_text("another")
    assert words in refused(site(k3s_images=[str(folder / name) for name in names]).plan(), "images")


def test_another_runtime_gets_a_warning_and_no_archive(site, folder):
    plan = site(k3s_images=str(folder), k3s_config={"container-runtime-endpoint": "/run/crio.sock"}).plan()
    assert (steps(plan), "imports only into its own containerd" in plan.findings.warnings[0]) == ({}, True)


def test_k3s_ansibles_folder_gives_its_other_archives_if_it_has_any(site, folder):
    world = site(peer={"airgap_dir": str(folder)}).run()
    assert held(world, "s1") == ["shop.tar"]
    (folder / "shop.tar").unlink()
    assert steps(world.plan()) == {"s1": ["remove image archives"]}


@pytest.mark.long
def test_only_a_node_that_lacks_one_is_sent_it_and_check_mode_shows_it(tmp_path, folder):
    world = converged(1, 1).set("a1", k3s_images=[str(folder)])
    replies = {"a1": {"binary.missing_files": {"names": ["shop.tar"]}}}
    run = play(world, tmp_path, "site", "--check", "--diff", replies=replies)
    assert (run.failed, run.hosts_of("binary.missing_files"), run.hosts_of("binary.stage")) == (False, ["a1"], []), (
        run.output
    )
    assert f"+{IMAGES}/shop.tar" in run.output

"""Small inputs that would take all memory or time once their aliases or headers were followed."""

import gzip
import tarfile

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.structured import structure
from ansible_collections.keelson.k3s.plugins.plugin_utils.config import yaml_text
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.host import options
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.shared import manifests
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import bundle

LONG_ALIAS = f"a: &a {'x' * 10_000}\nb: [{', '.join(['*a'] * 1000)}]\n"
CYCLE = "a: &a [*a]\n"
CHAIN = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(150))


@pytest.mark.parametrize("text", [LONG_ALIAS, CYCLE, CHAIN], ids=["long", "cycle", "chain"])
def test_aliases_count_as_if_they_were_written_out(text):
    with pytest.raises(yaml_text.UnreadableError):
        yaml_text.read_pairs(text)
    for read in (structure, options.structure):
        with pytest.raises(KeelsonError, match=r"k3s_example (is past the limit|is nested|looks like YAML)"):
            read(text, "k3s_example")


def test_an_alias_within_the_limits_is_read():
    assert structure("a: &a [x]\nb: *a\n", "k3s_example") == {"a": ["x"], "b": ["x"]}


def test_a_deep_mapping_is_refused_by_its_variables_name():
    deep = {}
    for _ in range(400):
        deep = {"a": deep}
    _, [problem] = manifests.read({"k3s_manifests": [{"name": "deep", "content": deep}]}, [])
    assert "k3s_manifests is nested more than 100" in problem


def entry(name, data=b"", **fields):
    header = tarfile.TarInfo(name)
    for field, value in {"size": len(data), **fields}.items():
        setattr(header, field, value)
    return header.tobuf() + data + bytes(-len(data) % 512)


@pytest.mark.parametrize(
    ("archive", "words"),
    [
        (entry("x", type=tarfile.XHDTYPE, size=3 << 30), "a header that no backup has"),
        (entry("x", type=tarfile.GNUTYPE_LONGNAME, size=3 << 30), "a header that no backup has"),
        (entry("manifest.json", b"[" * 500_000), "nested too deeply"),
    ],
    ids=["pax", "long name", "manifest"],
)
def test_a_crafted_bundle_is_called_damaged(tmp_path, archive, words):
    (tmp_path / "bundle").write_bytes(gzip.compress(archive))
    with pytest.raises(KeelsonError, match=f"is damaged.*{words}"):
        bundle.open_backup(str(tmp_path / "bundle"), "It", "", str(tmp_path))

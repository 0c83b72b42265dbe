"""k3s_manifests and k3s_helm_charts. Deleting their objects is tested against a real API."""

import base64
import gzip
import json

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.shared import manifests

from tests.unit.plan.world import World, refused, steps, waves

FOLDER = "/var/lib/rancher/k3s/server/manifests"
SETTLE = "wait for k3s to apply the manifests"


def thing(name, kind="ConfigMap", **body):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **body}


def entry(name, *things):
    return {"name": name, "content": list(things) or [thing(name)]}


def read(folder="/nowhere", **variables):
    found, problems = manifests.read({f"k3s_{key}": value for key, value in variables.items()}, [str(folder)])
    assert problems == []
    return {each.addon: each for each in found}


def spec_of(folder="/nowhere", **chart):
    (found,) = read(folder, helm_charts=[{"name": "app", **chart}]).values()
    assert (found.addon, found.objects) == (
        "keelson-chart-app",
        [["helm.cattle.io", "HelmChart", "kube-system", "app"]],
    )
    return yaml.safe_load(found.content)["spec"]


def test_files_folders_and_content_each_get_an_addon_without_a_dot(tmp_path):
    """k3s names an Addon after its file up to the first dot, so two such files would share one."""
    (tmp_path / "files/more").mkdir(parents=True)
    (tmp_path / "files/App.v1.yaml").write_text(f"---\r\n{yaml.safe_dump(thing('a'))}---\r\n# none\r\n", "utf-16")
    (tmp_path / "files/more/b.json").write_text(json.dumps({"items": [thing("b"), thing("c")]}, indent="\t"))
    for name in (".hidden.yaml", "README.md"):
        (tmp_path / "files/more" / name).write_text("[")
    found = read(tmp_path, manifests=["App.v1.yaml", "more", entry("Own.yaml", thing("d", data={"a": "no"}))])
    assert {addon: [each[3] for each in found[addon].objects] for addon in found} == {
        "keelson-app-v1": ["a"],
        "keelson-b": ["b", "c"],
        "keelson-own": ["d"],
    }
    assert '"a": "no"' in found["keelson-own"].content and "\r" not in found["keelson-app-v1"].content
    assert list(read(tmp_path, manifests="App.v1.yaml,\r\n more")) == ["keelson-app-v1", "keelson-b"]


def test_each_file_of_a_folder_that_k3s_would_treat_otherwise_is_named(tmp_path):
    for name in ("one.yaml", "off.yaml", "off.yaml.skip", "apps/two.YML", "apps/a.md", "odd.yaml/deep/three.json"):
        (tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / name).write_text(json.dumps(thing(name.replace("/", "-"))))
    (tmp_path / "far").mkdir()
    (tmp_path / "far/four.yaml").write_text(json.dumps(thing("four")))
    (tmp_path / "own/linked").symlink_to("../far")
    (tmp_path / "far/loop").symlink_to(".")

    def warnings(*entries):
        findings = World(k3s_manifests=[str(tmp_path / each) for each in entries]).plan().findings
        assert findings.problems == []
        return findings.warnings

    nested, skipped = warnings("own")
    assert "apps/two.YML, linked/four.yaml, odd.yaml/deep/three.json in" in nested and "a.md" not in nested
    assert "off.yaml in" in skipped and "one.yaml" not in skipped
    (tmp_path / "own/off.yaml.skip").unlink()
    assert warnings("own", "own/apps", "far", "own/odd.yaml/deep/three.json") == []
    assert "subfolders" in manifests.read({"k3s_manifests": ["own/odd.yaml"]}, [str(tmp_path)])[1][0]


@pytest.mark.parametrize(
    ("servers", "config", "size", "limit"),
    [
        (1, {}, 1_800_000, None),
        (1, {}, 2_200_000, "2.0 MiB"),
        (3, {}, 1_800_000, "1.5 MiB"),
        (3, {"etcd-arg": ["max-request-bytes=4000000"]}, 1_800_000, None),
    ],
)
def test_an_object_that_the_datastore_cannot_take_is_refused(servers, config, size, limit):
    big = {**thing("big", "Thing", spec={"a": ["x" * size]}), "apiVersion": "example.org/v1"}
    world = World(servers, k3s_server_config=config, k3s_manifests=[{"name": "a", "content": json.dumps(big)}])
    if limit:
        said = refused(world.plan(), "object-size")
        assert f"Thing big in keelson-a.yaml has {size // 1000:,}," in said and limit in said
        world.set(k3s_waive=["object-size"])
    assert world.plan().findings.problems == []


def test_a_chart_from_a_repository_a_registry_or_an_archive(tmp_path):
    common = {"targetNamespace": "default", "createNamespace": True, "failurePolicy": "abort", "forceConflicts": True}
    assert spec_of(repo="https://charts.example", version=2, values="a: 010\r\n", spec={"timeout": "9m"}) == {
        **common,
        "chart": "app",
        "repo": "https://charts.example",
        "version": "2",
        "valuesContent": "a: 010\n",
        "timeout": "9m",
    }
    oci = spec_of(chart="oci://r.example/app", namespace="shop", values={"a": "on"})
    assert oci == {**common, "targetNamespace": "shop", "chart": "oci://r.example/app", "valuesContent": '"a": "on"\n'}
    (tmp_path / "app.tgz").write_bytes(packed := gzip.compress(b"chart"))
    assert spec_of(tmp_path, chart="app.tgz") == {**common, "chartContent": base64.b64encode(packed).decode()}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
FILES = {"vault.yaml": b"$ANSIBLE_VAULT;1.1", "a.j2": b"", "latin.yaml": b"a: \xe9", "a.tgz": b"hunter2"}


@pytest.mark.parametrize(
    ("variable", "given", "words"),
    [
        ("manifests", [thing("a")], "is an object by itself"),
        ("manifests", [{"content": "a: hunter2"}], "have a `name` and either"),
        ("manifests", [{"name": "é", "content": [thing("a")]}], "needs a `name` of 1 to 100"),
        ("manifests", [{"name": "a", "content": "a: [hunter2"}], "is not valid YAML at line"),
        ("manifests", [{"name": "a", "content": "{a: hunter2}"}], "is not valid JSON"),
        ("manifests", [{"name": "a", "content": "# nothing"}], "holds no object"),
        ("manifests", [{"name": "a", "content": "hunter2"}], "no valid apiVersion"),
        ("manifests", [{"name": "a", "content": BOMB}], "past the limit"),
        ("manifests", [entry("a", {**thing("a"), "metadata": None})], "no valid metadata.name"),
        ("manifests", [entry("a"), entry("A", thing("b"))], "would both be keelson-a.yaml"),
        ("manifests", [entry("a"), entry("b", thing("a"))], "ConfigMap a is in both keelson-a and keelson-b"),
        ("manifests", ["absent.yaml"], "not on the controller"),
        ("manifests", ["a\0b"], "not on the controller"),
        ("manifests", ["vault.yaml"], "is encrypted"),
        ("manifests", ["a.j2"], "is a template"),
        ("manifests", ["latin.yaml"], "not UTF-8"),
        ("manifests", ["empty"], "holds 0 .yaml"),
        ("manifests", [{"name": "a", "content": "a:\n\tb: hunter2"}], "Line 2 is indented with a tab"),
        ("manifests", [{"name": "a", "content": "a: 1\nb:\xa0hunter2\n\nc: 1"}], "Line 2 has a no-break space"),
        ("helm_charts", [{"name": "App", "repo": "https://a"}], "lower-case letters"),
        ("helm_charts", [{"name": "a"}], "needs a `repo`"),
        ("helm_charts", [{"name": "a", "repo": "oci://a"}], "Give an oci:// address as `chart`"),
        ("helm_charts", [{"name": "a", "repo": "https://a", "version": 1.1}], "Quote it"),
        ("helm_charts", [{"name": "a", "repo": "https://a", "values": "- hunter2"}], "must be a mapping"),
        ("helm_charts", [{"name": "a", "chart": "a.tgz"}], "no chart archive"),
        ("helm_charts", [{"name": "a", "repo": "https://a", "on_failure": "stop"}], "Write warn, fail or ignore"),
    ],
)
def test_bad_entries_are_named_without_their_content(tmp_path, variable, given, words):
    (tmp_path / "empty").mkdir()
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    (problem,) = manifests.read({f"k3s_{variable}": given}, [str(tmp_path)])[1]
    assert words in problem and "hunter2" not in problem


def test_all_servers_get_the_same_files_and_lose_them_without_a_restart(site):
    secret = entry("b", thing("b", "Secret", stringData={"key": "hunter2"}))
    site = site(3, 1).run().set(k3s_manifests=[entry("a"), secret])
    plan = site.plan()
    assert steps(plan) == {name: ["add ConfigMap a, Secret b", SETTLE] for name in site.servers}
    assert "restart" not in str(waves(plan))
    assert "hunter2" not in json.dumps([step.diff for node in plan.cluster.nodes for step in node.steps])
    assert steps(site.run().plan()) == {}
    assert site.file("s3", f"{FOLDER}/keelson-b.yaml").stat().st_mode & 0o777 == 0o600

    site.file("s2", f"{FOLDER}/keelson-a.yaml").write_text("edited")
    assert list(steps(site.plan())) == ["s2"]
    site.file("s2", f"{FOLDER}/theirs.yaml").touch()
    assert steps(site.set(k3s_manifests=[entry("a")]).plan())["s1"][1] == "delete Secret b"
    assert "s2: Has work that this run needs" in refused(site.plan(["s1", "s3"]), "outside-limit")
    assert steps(site.run().plan()) == {}
    assert sorted(path.name for path in site.file("s2", FOLDER).iterdir()) == ["keelson-a.yaml", "theirs.yaml"]


def test_what_k3s_would_get_wrong_is_refused(site):
    def refusal(**variables):
        return refused(site(1, **variables).plan(), "manifests")

    traefik = [{"name": "traefik", "repo": "https://charts.example", "version": "1.0.0"}]
    assert "its own chart named traefik" in refusal(k3s_helm_charts=traefik)
    assert steps(site(1, k3s_helm_charts=traefik, k3s_server_config={"disable": ["traefik"]}).plan())["s1"]
    no_helm = {"disable": ["traefik"], "disable-helm-controller": True}
    assert "would never be installed" in refusal(k3s_helm_charts=traefik, k3s_server_config=no_helm)
    assert "differs between s1 and s2" in refused(site(3).set("s2", k3s_manifests=[entry("a")]).plan(), "manifests")

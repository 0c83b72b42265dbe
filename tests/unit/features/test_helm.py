"""What the plan writes, refuses and waits for so that Helm never reinstalls. tests/api has the real Helm."""

import json
from datetime import datetime, timezone

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.kube.helm import jobs
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import file as status_file
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import report as status

from tests.unit.plan.world import refused, steps

SHOP = {"name": "shop", "repo": "https://charts.example", "version": "1.4.2"}
SAFE = {"failurePolicy": "abort", "forceConflicts": True}
HEAD = "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: shop, namespace: kube-system}\n"


def helm_object(kind, name="shop", namespace="kube-system", **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "helm.cattle.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


def manifest(content, **more):
    return [{"name": "own", "content": content, **more}]


def written(site, addon):
    return site.file("s1", f"/var/lib/rancher/k3s/server/manifests/keelson-{addon}.yaml").read_text()


def spec_of(site, addon="chart-shop"):
    return list(yaml.safe_load_all(written(site, addon)))[-1]["spec"]


def installed(site, name="shop", spec=(), **state):
    """Have the survey find the chart installed from this spec."""
    found = {"version": "1.4.2", "policy": "abort", "packaged": False, "failed": False}
    found["digests"] = {"HelmChart": jobs.fingerprint(dict(spec))}
    site.live.setdefault("charts", {})[name] = {**found, **state}
    return site


def helm_steps(site):
    """Return the steps for Helm that the plan shows, or that show their warnings, with whether each may fail."""
    plan = site.plan()
    assert plan.findings.problems == []
    own = [step for step in plan.cluster.nodes[0].steps if step.call.function.startswith("helm_jobs.")]
    return {step.what: not step.optional for step in own if not (step.reads and "again" in step.what)}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, SAFE),
        ({"failurePolicy": None}, SAFE),
        (
            {"failurePolicy": "reinstall", "forceConflicts": False},
            {"failurePolicy": "reinstall", "forceConflicts": False},
        ),
        ({"serverSide": "false"}, {"failurePolicy": "abort"}),
    ],
)
def test_a_chart_is_kept_after_a_failure_unless_its_spec_says_otherwise(site, spec, expected):
    found = spec_of(site(k3s_helm_charts=[{**SHOP, "spec": spec}]).run())
    assert {key: found[key] for key in SAFE if key in found} == expected


def test_so_are_cilium_and_metallb(site):
    site = site(k3s_cni="cilium", k3s_load_balancer="192.0.2.200").run()
    assert all(spec_of(site, addon).items() >= SAFE.items() for addon in ("k3s-cni", "k3s-load-balancer"))


def test_an_upgrade_to_the_newest_helm_controller_leaves_the_files_as_they_are(site):
    site = site(3, k3s_version="v1.34.9+k3s1", k3s_helm_charts=[SHOP]).run().set(k3s_version="v1.34.10+k3s1")
    assert "wait for k3s to apply the manifests" not in steps(site.plan())["s1"]
    assert steps(site.run().plan()) == {}


def test_the_policy_retry_is_refused_until_every_server_knows_it(site):
    site = site(3, k3s_version="v1.34.9+k3s1").run()
    site.set(k3s_version="v1.34.10+k3s1", k3s_helm_charts=[{**SHOP, "spec": {"failurePolicy": "retry"}}])
    assert "retry, which k3s v1.34.9+k3s1 lacks" in refused(site.plan(), "manifests")
    charts = site.variables.pop("k3s_helm_charts")
    assert spec_of(site.run().set(k3s_helm_charts=charts).run())["failurePolicy"] == "retry"


@pytest.mark.parametrize(
    "content",
    [
        f"# mine\n{HEAD}spec:\n  # 010 stays\n  chart: oci://r.example/shop:1.4.2\n  set: {{a: 010, b: 1e3}}\n",
        f"{HEAD}spec: {{chart: 'https://charts.example/shop-1.4.2.tgz'}}\n",
        f"{HEAD}x: &x {{repo: 'https://é.example', chart: shop}}\nspec:\n    <<: *x\n    version: 1.4.2\n",
        json.dumps(helm_object("HelmChart", chartContent="YQ=="), indent="\t"),
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [helm_object("HelmChart", chartContent="YQ==")]}),
    ],
)
def test_a_helm_chart_in_a_manifest_gains_the_policy_and_nothing_else(site, content):
    site = site(k3s_manifests=manifest(content))
    assert helm_steps(site) == {"wait for Helm to install shop": True}
    after = written(site.run(), "own")
    read = json.loads if content.startswith("{") else yaml.safe_load
    expected = read(content)
    expected.get("items", [expected])[0]["spec"].update(SAFE)
    assert read(after) == expected
    assert all(words in after for words in ("# 010 stays", "{a: 010, b: 1e3}") if words in content)
    assert steps(site.plan()) == {}


def test_a_config_gets_its_charts_policy_since_k3s_would_fill_in_reinstall(site):
    config = manifest(helm_object("HelmChartConfig", valuesContent="a: 1"))
    for spec, policy in (({}, "abort"), ({"failurePolicy": "reinstall"}, "reinstall")):
        done = site(k3s_helm_charts=[{**SHOP, "spec": spec}], k3s_manifests=config).run()
        assert spec_of(done, "own") == {"valuesContent": "a: 1", "failurePolicy": policy}


@pytest.mark.parametrize(
    "source",
    [
        {"repo": "https://charts.example"},
        {"chart": "oci://r.example:5000/shop"},
        {"spec": {"chart": "stable/shop"}},
        *({**SHOP, "version": version} for version in ("*", "latest", "^1.4", "1.x", ">=1.0.0", "1.4")),
    ],
)
def test_a_chart_from_a_repository_needs_one_version_and_is_told_the_installed_one(site, source):
    site = installed(site().run()).set(k3s_helm_charts=[{"name": "shop", **source}])
    assert '1.4.2 is installed: write `version: "1.4.2"`' in refused(site.plan(), "manifests")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (helm_object("HelmChart", repo="https://charts.example", chart="shop"), "needs a `version`"),
        (helm_object("HelmChart", chartContent="YQ==", failurePolicy="keep"), "Write abort, retry or reinstall"),
        (f"{HEAD}spec: {{chartContent: YQ==, failurePolicy: }}", "Write `failurePolicy: abort`"),
        (helm_object("HelmChartConfig", "traefik", valuesContent="a: [hunter2"), "is not valid YAML at line"),
        (helm_object("HelmChartConfig", "traefik", valuesContent="- hunter2"), "must be a mapping"),
        (helm_object("HelmChartConfig", "traefik", valuesContent={"a": "hunter2"}), "valuesContent: |"),
        (helm_object("HelmChartConfig", "traefik", valueContent="a: hunter2"), "Did you mean valuesContent?"),
        (helm_object("HelmChartConfig", "traefik", "default", valuesContent="a: 1"), "namespace: kube-system"),
    ],
)
def test_helms_objects_in_manifests_are_checked(site, content, words):
    problem = refused(site(k3s_manifests=manifest(content)).plan(), "manifests")
    assert words in problem and "hunter2" not in problem


def test_a_config_is_waited_for_if_it_has_a_chart(site):
    config = manifest(helm_object("HelmChartConfig", "traefik", valuesContent="a: 1"))
    assert helm_steps(site(k3s_manifests=config)) == {"wait for Helm to install traefik": True}
    assert helm_steps(site(k3s_manifests=[{**config[0], "on_failure": "ignore"}])) == {}
    without = site(k3s_manifests=config, k3s_server_config={"disable": ["traefik"]})
    assert helm_steps(without) == {}
    assert "HelmChartConfig traefik has no effect" in str(without.plan().findings.warnings)


def test_charts_and_manifests_that_come_as_text_keep_their_types(site):
    values = "{enabled: false, replicas: 2, tag: '1.10', ratio: 1.10, at: 12:30, word: 'no'}"
    charts = f"- {{name: shop, repo: 'https://a', version: 1.10, values: {values}, spec: {{bootstrap: true}}}}"
    own = "- {name: own, content: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}}"
    site = site(k3s_helm_charts=charts, k3s_manifests=own).run()
    spec = spec_of(site)
    assert (spec["version"], spec["bootstrap"], spec_of(site, "own")) == ("1.10", True, {"ports": [{"port": 80}]})
    assert yaml.safe_load(spec["valuesContent"]) == yaml.safe_load(values)
    assert "1.10\n" in spec["valuesContent"] and "12:30\n" in spec["valuesContent"]


def test_the_fields_that_k3s_wants_as_text_get_text(site):
    spec = "{serverSide: false, set: {a: false, b: 1.10, c: 2, d: '3'}}"
    expected = {"serverSide": "false", "set": {"a": "false", "b": "1.10", "c": 2, "d": "3"}}
    found = spec_of(site(k3s_helm_charts=f"- {{name: shop, chart: 'https://a/b.tgz', spec: {spec}}}").run())
    assert found.items() >= expected.items()
    assert spec_of(site(k3s_helm_charts=[{**SHOP, "spec": {"set": {"a": False}}}]).run())["set"] == {"a": "false"}


def test_a_chart_that_k3s_is_told_to_leave_alone_is_left_alone(site):
    chart = helm_object("HelmChart", repo="https://charts.example", chart="shop")
    chart["metadata"]["annotations"] = {"helmcharts.helm.cattle.io/unmanaged": ""}
    assert helm_steps(site(k3s_manifests=manifest(chart))) == {}


def test_where_k3s_has_no_policy_only_a_real_change_of_an_installed_chart_is_refused(site):
    site = site(k3s_version="v1.22.4+k3s1", k3s_helm_charts=[{**SHOP, "values": {"a": 1}}]).run()
    installed(site, spec={**spec_of(site), "version": ""}, policy=None)
    # As an earlier release of the collection wrote it, with neither a version nor a policy.
    site.file("s1", "/var/lib/rancher/k3s/server/manifests/keelson-chart-shop.yaml").write_text("earlier")
    assert "wait for k3s to apply the manifests" in steps(site.plan())["s1"]
    for change in ({"values": {"a": 2}}, {"values": {"a": 1}, "version": "1.5.0"}):
        site.set(k3s_helm_charts=[{**SHOP, **change}, {**SHOP, "name": "new"}])
        [problem] = refused(site.plan(), "helm-reinstall").splitlines()
        assert "The chart shop would change" in problem and "add helm-reinstall to k3s_waive" in problem
    assert steps(site.set(k3s_waive="helm-reinstall").plan())
    assert steps(site.set(k3s_waive="", k3s_helm_charts=[{**SHOP, "spec": {"failurePolicy": "reinstall"}}]).plan())


def test_such_a_change_is_refused_also_while_the_api_cannot_say_what_is_installed(site):
    for version, checks in (("v1.22.4+k3s1", {"helm-reinstall"}), ("v1.31.4+k3s1", set())):
        stopped = site(k3s_version=version, k3s_helm_charts=[SHOP]).run().stop("s1")
        assert stopped.plan().findings.checks == set()
        assert stopped.set(k3s_helm_charts=[{**SHOP, "values": {"a": 2}}]).plan().findings.checks == checks


def test_a_config_of_someone_elses_that_brings_the_reinstall_back_is_named(site):
    site = site(k3s_helm_charts=[SHOP]).run()
    installed(site, spec=spec_of(site), config_policy="reinstall")
    assert steps(site.plan()) == {}
    site.set(k3s_helm_charts=[{**SHOP, "values": {"a": 2}}])
    assert "Its HelmChartConfig has `failurePolicy: reinstall`" in refused(site.plan(), "helm-reinstall")


def test_a_changed_chart_reaches_the_cluster_before_an_upgrade_runs_its_job_again(site):
    site = site(3, k3s_helm_charts=[SHOP]).run()
    installed(site).set(k3s_version="v1.31.5+k3s1", k3s_helm_charts=[{**SHOP, "version": "1.4.3"}])
    before = [step.what for step in site.plan().cluster.nodes[0].steps if step.phase == "before"]
    assert before == ["change chart shop", "apply the charts before the upgrade", "snapshot"]


def test_a_packaged_release_that_has_failed_is_mended_before_an_upgrade_would_uninstall_it(site):
    site = installed(site().run(), "traefik-crd", packaged=True, failed=True).set(k3s_version="v1.31.5+k3s1")
    planned = [(step.phase, step.what) for step in site.plan().cluster.nodes[0].steps]
    assert planned[0] == ("before", "let Helm try traefik-crd again")
    assert ("after", "wait for the packaged charts") in planned


def test_a_chart_that_is_not_installed_fails_the_run_by_default_and_is_drift(site):
    def drift():
        return status_file.failures(status.describe(site.plan(), datetime.now(timezone.utc)), {"drift": 0})

    site = site(k3s_helm_charts=[{**SHOP, "name": name, "on_failure": name} for name in ("warn", "ignore")] + [SHOP])
    assert helm_steps(site) == {"wait for Helm to install shop": True, "wait for Helm to install warn": False}
    site.run()["s1"]["certificates"] = {}
    site.live["unfinished"] = {"ignore": "no such chart"}
    assert (helm_steps(site), drift()) == ({}, {})
    site.live["unfinished"] = {"shop": "no such chart"}
    assert helm_steps(site) == {"let Helm try shop again": True, "wait for Helm to install shop": True}
    site.live["unfinished"] = {"warn": "no such chart"}
    assert (helm_steps(site), drift()) == ({"let Helm try warn again": False}, {"drift": "s1"})
    assert site.plan().findings.warnings == ["Helm has not installed the chart warn: no such chart."]

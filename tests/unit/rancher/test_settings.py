"""From the role's variables to chart values, refusals and the plan."""

import io
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.rancher import features
from ansible_collections.keelson.k3s.plugins.module_utils.rancher.semver import SemVer
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher import charts
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher import plan as addon
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.settings import RancherSettings
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.values import cert_manager_values
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory import settings as plan_settings
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import read_by
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.node import Node
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

from tests.api.server import Authority

ROOT = Path(__file__).parents[3]
AUTHORITY = Authority()
CERTIFICATE, KEY = AUTHORITY.issue("rancher")
OWN = {"hostname": "kubernetes", "tls_certificate": CERTIFICATE, "tls_key": KEY}
IMPORT = {"import_url": "rancher.example.com", "import_token": "token-a:hunter2", "import_name": "edge"}


def variables(**changes):
    given = {"enabled": "yes", "version": "2.14.6", "hostname": "rancher.example.com", **changes}
    return {f"rancher_{key}": value for key, value in given.items()}


def goal(**changes):
    settings = RancherSettings.read(variables(**changes))
    assert settings.problems == []
    return settings.goal


def test_the_manual_names_every_variable():
    docs = (ROOT / "docs/rancher.md").read_text()
    assert [name for name in read_by("rancher") if name.startswith("rancher_") and f"`{name}`" not in docs] == []


def test_the_registry_follows_the_version():
    old, new = (goal(version=each, registry="https://Mirror:5000/").values for each in ("2.12.12", "2.13.0"))
    assert (old["rancherImage"], "image" in old) == ("mirror:5000/rancher/rancher", False)
    assert (new["image"], "rancherImage" in new) == ({"registry": "mirror:5000"}, False)
    sidecars = [goal(version=each, registry="m").values["auditLog"].get("image") for each in ("2.12.2", "2.12.3")]
    assert sidecars == [{"repository": "m/rancher/mirrored-bci-micro"}, None]
    assert cert_manager_values(SemVer((1, 14, 0)), "", {}) == {"installCRDs": True}
    mirrored = cert_manager_values(SemVer((1, 15, 0)), "m", {"crds": {"keep": False}})
    assert mirrored["crds"] == {"enabled": True, "keep": False}
    assert mirrored["webhook"]["image"]["repository"] == "m/quay.io/jetstack/cert-manager-webhook"


@pytest.mark.parametrize(
    ("changes", "source", "cert_manager", "agents"),
    [
        ({}, "rancher", True, None),
        ({"tls_source": "Let's Encrypt", "acme_email": "a@example.com"}, "letsEncrypt", True, "system-store"),
        ({"acme_domains": "Rancher.example.com", "acme_email": "a@example.com"}, "letsEncrypt", True, "system-store"),
        ({**OWN, "no_cacerts": "true"}, "secret", False, "system-store"),
        ({**OWN, "private_ca": AUTHORITY.pem}, "secret", False, None),
        ({"values": "\ufefftls: external\r\nagentTLSMode: strict\r\n"}, "rancher", False, "strict"),
    ],
)
def test_tls_sources(changes, source, cert_manager, agents):
    wanted = goal(**changes)
    assert wanted.values["ingress"]["tls"]["source"] == source
    assert (bool(wanted.cert_manager), wanted.values.get("agentTLSMode")) == (cert_manager, agents)


def test_a_new_ca_rolls_the_pods_and_keeps_the_users_environment():
    theirs = {"name": "A", "value": "b"}
    one, other = (goal(additional_ca=Authority().pem, values={"extraEnv": [theirs]}).values["extraEnv"] for _ in "12")
    assert one[0] == theirs and one != other


@pytest.mark.parametrize(("version", "told"), [("2.8.15", True), ("2.9.5", True), ("2.10.1", True), ("2.11.0", False)])
def test_a_rancher_that_does_not_read_the_passwords_secret_is_pointed_at_it(version, told):
    values = goal(version=version, bootstrap_password="hunter2").values
    source = {"secretKeyRef": {"name": "bootstrap-secret", "key": "bootstrapPassword", "optional": True}}
    assert values.get("extraEnv") == ([{"name": "CATTLE_BOOTSTRAP_PASSWORD", "valueFrom": source}] if told else None)
    assert "hunter2" not in str(values) and "extraEnv" not in goal(version=version).values


def test_a_misspelt_feature_is_warned_of_before_rancher_is_there_to_ask():
    (warning,) = RancherSettings.read(
        variables(features="harvestr=false,fleet=true,provisioningprebootstrap=true")
    ).warnings
    assert "harvestr" in warning and "Did you mean harvester?" in warning


def test_blank_survey_answers_mean_the_defaults():
    blanks = {name.removeprefix("rancher_"): " " for name in read_by("rancher") if name.startswith("rancher_")}
    del blanks["version"], blanks["hostname"]
    assert goal(**blanks, version=" v2.14.6\n", hostname="https://Rancher.example.com/") == goal()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"trace": True}, "no trace option"),
        ({"bind_host": "10.0.0.1"}, "listens on every address"),
        ({"https_listen_port": 8443}, "fixes it at 443"),
        ({"http_listen_port": "8080"}, "fixes it at 80"),
        ({"add_local": "false"}, "refuses to start"),
        ({"no_cacerts": True}, "publishes a CA exactly when"),
        ({"version": 2.1}, "whole version"),
        ({"version": ""}, "is not set"),
        ({"version": "2.7.9"}, "2.8 and later"),
        ({"hostname": "10.0.0.1"}, "needs a DNS name"),
        ({"hostname": "a.example\nkind: x"}, "needs a DNS name"),
        ({"replicas": 0}, "1 or more"),
        ({"audit_level": 4}, "from 0 to 3"),
        ({"audit_log_path": "/var/log/mine.log"}, "always names the file"),
        ({"bootstrap_password": 123456}, "Put it in quotes"),
        ({"values": {"bootstrapPassword": "hunter2"}}, "Use rancher_bootstrap_password"),
        ({"values": "a: [hunter2"}, "rancher_values is not valid YAML"),
        ({"values": "- hunter2"}, "rancher_values must be a mapping"),
        ({"values": "&a {x: *a}"}, "holds an alias of itself"),
        ({"chart_repo": "https://a:hunter2@charts.example"}, "holds a user name"),
        ({"chart_repo": "https://[charts"}, "Write a URL"),
        ({"tls_source": "letsencrypt"}, "needs an e-mail address"),
        ({"acme_email": "a@example.com", "acme_domains": ["b.example"]}, "the only name"),
        ({"private_ca": AUTHORITY.pem}, "makes its own CA"),
        ({"additional_ca": "/etc/ca.pem"}, "not a path"),
        ({"additional_ca": CERTIFICATE + KEY}, "holds a private key"),
        ({**OWN, "tls_key": ""}, "go together"),
        ({**OWN, "tls_key": AUTHORITY.issue("other")[1]}, "is not the key"),
        ({**OWN, "hostname": "rancher.example.com"}, "is for kubernetes, and not for rancher.example.com"),
        ({**OWN, "private_ca": Authority().pem}, "did not issue"),
        ({"import_token": "token-a:hunter2"}, "without rancher_import_url"),
        ({**IMPORT, "import_url": "http://rancher.example.com"}, "starts with https"),
        ({**IMPORT, "import_token": "token-a:hunter2\nX-Other: 1"}, "not a Rancher API token"),
        ({**IMPORT, "import_name": "local"}, "but not local"),
        ({**IMPORT, "external_host": "a"}, "exclude each other"),
        ({"external_host": "a", "https_listen_port": 65535}, "from 1 to 65534"),
    ],
)
def test_refusals(changes, words):
    (problem,) = RancherSettings.read(variables(**changes)).problems
    assert words in problem and "hunter2" not in problem


def archive(path, chart):
    with tarfile.open(path, "w:gz") as tar:
        for name, text in (("rancher/charts/inner/Chart.yaml", "name: inner"), ("rancher/Chart.yaml", chart)):
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return str(path)


def test_an_archive_gives_the_version_and_its_own_limit(tmp_path):
    path = archive(tmp_path / "a.tgz", "name: rancher\nversion: 2.16.0\nkubeVersion: < 1.38.0-0\n")
    wanted = goal(version="", chart_archive=path)
    assert list(wanted.chart.spec()) == ["chartContent"] and wanted.values["useBundledSystemChart"]
    assert (len(wanted.rejections((1, 37, 9))), len(wanted.rejections((1, 38, 0)))) == (0, 1)

    (tmp_path / "cut.tgz").write_bytes(Path(path).read_bytes()[:60])
    (tmp_path / "big.tgz").write_bytes(bytes(800_000))
    for bad, words in {
        path: "holds 2.16.0",
        archive(tmp_path / "b.tgz", "name: other\nversion: 1.0.0"): "holds the chart other",
        archive(tmp_path / "c.tgz", "nonsense"): "not a chart archive",
        tmp_path / "cut.tgz": "not a chart archive",
        tmp_path / "big.tgz": "over the 750 kB",
        tmp_path / "none.tgz": "cannot read",
    }.items():
        assert words in RancherSettings.read(variables(chart_archive=str(bad))).problems[0]


def planned(k3s, *hosts, config=None, disabled=(), live=None):
    nodes = [Node(f"server-{n}", "server", plan_settings.Settings(variables=each)) for n, each in enumerate(hosts)]
    members = [SimpleNamespace(survey={"contents": {"live": live or {}}})]
    facts = {"version": Version.parse(k3s), "config": config or {}, "effective": {"disabled": list(disabled)}}
    targets = {node: SimpleNamespace(node=node, **facts) for node in nodes}
    plan = SimpleNamespace(
        cluster=SimpleNamespace(selected=nodes, members=members, variables=hosts[-1]),
        targets=targets,
        findings=Findings(),
    )
    addon.check(plan)
    return plan.findings


@pytest.mark.parametrize(
    ("rancher", "highest"), [("2.8.2", 27), ("2.8.3", 28), ("2.9.12", 30), ("2.12.0-rc1", 33), ("2.15.0", 36)]
)
def test_the_plan_refuses_the_pairs_that_the_chart_would(rancher, highest):
    assert planned(f"1.{highest}.9", variables(version=rancher)).problems == []
    (problem,) = planned(f"1.{highest + 1}.0", variables(version=rancher)).problems
    assert f"accepts only Kubernetes < 1.{highest + 1}," in problem


def test_values_in_text_keep_their_types_and_a_tag_its_digits():
    values = goal(values="{image: {tag: 1.10}, replicas: 2, debug: yes, cpu: 0.5, mode: 0644, at: 12:30}").values
    read = [values[key] for key in ("image", "replicas", "debug", "cpu", "mode", "at")]
    assert read == [{"tag": "1.10"}, 2, True, 0.5, 0o644, "12:30"]
    assert type(values["image"]["tag"]) is str


def test_the_rest_of_the_plan():
    assert planned("1.40.0", {}, variables(enabled="no")).problems == []
    assert planned("1.40.0", variables(**IMPORT)).problems == []
    assert "Remove that key" in planned("1.31.0", variables(), config={"disable-helm-controller": True}).problems[0]
    assert "Traefik is disabled" in planned("1.31.0", variables(), disabled=["traefik"]).warnings[0]
    assert planned("1.31.0", variables(), disabled=["traefik"], live={"default_ingress": True}).warnings == []
    assert "newer than this collection" in planned("1.40.0", variables(version="2.19.0")).warnings[0]


@pytest.mark.parametrize(
    ("version", "name", "has"),
    [
        ("2.13.0", "turtles", True),
        ("2.12.9", "turtles", False),
        ("2.11.0", "managed-system-upgrade-controller", True),
        ("2.13.8", "embedded-cluster-api", True),
        ("2.14.0-rc1", "embedded-cluster-api", False),
        ("2.15.0", "rke1-ui", False),
        ("2.14.3", "crt-token-ttl-rotation", False),
        ("2.14.4", "crt-token-ttl-rotation", True),
    ],
)
def test_a_feature_of_another_version_does_not_cost_the_others(version, name, has):
    settings = RancherSettings.read(variables(version=version, features={name: False, "auth": True}))
    assert settings.goal.values["features"] == "auth=true" + (f",{name}=false" if has else "")
    assert [each for each in settings.warnings if "CVE" not in each] == (
        [] if has else [f"Rancher {version} has no feature {name}, so it has no effect. Remove it."]
    )
    assert not settings.features.keys() & {"auth", "turtles", "managed-system-upgrade-controller"}
    features.check_names([name], ["fleet"])


def test_an_unknown_feature_is_passed_on_with_a_warning():
    settings = RancherSettings.read(variables(features="turtels=false,from-the-future=true"))
    assert settings.goal.values["features"] == "from-the-future=true,turtels=false"
    assert ["Did you mean turtles?" in each for each in settings.warnings] == [True, False]


def test_cert_manager_goes_by_the_version_of_kubernetes():
    chosen = [str(charts.default_cert_manager((1, minor, 0))) for minor in (21, 30, 31, 32, 33, 36)]
    assert chosen == ["1.11.5", "1.16.5", "1.19.6", "1.19.6", "1.21.2", "1.21.2"]

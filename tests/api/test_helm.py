"""From the inventory to Helm's record: the planner's steps on a real apiserver, with the real Helm."""

import base64
import uuid
from pathlib import Path

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import NAMESPACE, SECRET, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.kube.helm import jobs
from ansible_collections.keelson.k3s.plugins.module_utils.kube.sync import Session
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import drift as drift_on_node
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import helm_jobs
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.shared import live
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.manifests import drift
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.shared import files

from tests.api.helm_controller import CHART, CONFIG, HOME, Controller, pack
from tests.api.rancher.world import thing
from tests.api.server import NEWEST
from tests.unit.features.conftest import Site
from tests.unit.plan.world import refused, steps

pytestmark = pytest.mark.parametrize("cluster", [NEWEST], indirect=True)
every_generation = pytest.mark.parametrize("helm", [1, 2, 3], indirect=True)
CLAIM, MAP = Kind("v1", "PersistentVolumeClaim"), Kind("v1", "ConfigMap")
# The API refuses a smaller claim, and a number in stringData. Helm learns that only after it has begun the revision.
TEMPLATE = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size | default "2Gi" }}}}}
---
apiVersion: v1
kind: Secret
metadata: {name: auth}
stringData: {password: {{ .Values.password | default "none" }}, pin: {{ .Values.pin | default "none" }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data: {greeting: "{{ .Values.greeting }}", public: "{{ if .Values.public }}yes{{ else }}no{{ end }}"}
{{ if .Values.complain }}{{ fail (print "no use for " .Values.password " or " (b64enc .Values.password)) }}{{ end }}
"""


class Shop:
    """A site with one server, whose manifests reach the apiserver and whose Helm steps are really done."""

    def __init__(self, api, helm, site, chart):
        self.api, self.helm, self.client, self.site = api, helm, helm.client, site
        self.namespace = f"shop-{uuid.uuid4().hex[:6]}"
        self.client.create(thing(NAMESPACE, self.namespace))
        self.entry, self.warnings = {"name": "shop", "chart": chart, "namespace": self.namespace}, []

    def plan(self, **values):
        if values:
            self.site.set(k3s_helm_charts=[{**self.entry, "values": values}])
        self.site.live = live.collect(self.api, files.noted(self.site.nodes()[0], "manifests"), {"objects": True})
        return self.site.plan()

    def run(self, **values):
        """Return the run's error, or None."""
        [server], self.warnings = self.plan(**values).cluster.nodes, []
        self.site.run()
        for path in sorted(self.site.file("s1", "/var/lib/rancher/k3s/server/manifests").glob("*")):
            for document in yaml.safe_load_all(path.read_text()):
                Session(self.client, "k3s").ensure(document)
        try:
            for step in (step for step in server.steps if step.call.function.startswith("helm_jobs.")):
                if step.phase == "after":
                    self._do(step)
        except KeelsonError as error:
            return str(error)
        return None

    def _do(self, step):
        function = getattr(helm_jobs, step.call.function.partition(".")[2])
        try:
            for _ in range(8):
                self.helm.turn()
                if "waiting_for" not in (reply := function(**step.call.arguments, seconds=0, api=self.api)):
                    self.warnings += reply.get("warnings", [])
                    return
            raise KeelsonError(f"Waited in vain for {reply['waiting_for']}")
        except KeelsonError as error:
            if not step.optional:
                raise
            self.warnings.append(str(error))

    def claim(self):
        found = self.client.get(CLAIM, "data", self.namespace)["metadata"]
        return found["uid"], found.get("deletionTimestamp")

    def shown(self, key="greeting"):
        return self.client.get(MAP, "shop", self.namespace)["data"][key]

    def package(self):
        """Install the chart as k3s installs one of its own."""
        content = base64.b64encode(Path(self.entry["chart"]).read_bytes()).decode()
        spec = {"chart": "https://%{KUBERNETES_API}%/static/charts/traefik.tgz", "chartContent": content}
        self.client.create(thing(CHART, "traefik", HOME, spec={**spec, "targetNamespace": self.namespace}))
        self.helm.turn()


@pytest.fixture(scope="module")
def kinds(cluster, tmp_path_factory):
    """The API holds back each creation for two seconds after its CRD is made, so those stay between these tests."""
    first = Controller(cluster, tmp_path_factory.mktemp("helm"), 1)
    yield
    first.forget_kinds()


@pytest.fixture
def helm(request, cluster, kinds, tmp_path):
    made = Controller(cluster, tmp_path, getattr(request, "param", 2))
    yield made
    made.close()


@pytest.fixture
def shop(api, helm, tmp_path, monkeypatch):
    return Shop(api, helm, Site(tmp_path, monkeypatch, 1).run(), pack(tmp_path / "shop.tgz", TEMPLATE))


@every_generation
def test_a_failed_upgrade_keeps_the_claim_fails_each_run_and_is_healed_by_a_corrected_one(shop):
    assert shop.run(greeting="hello") is None
    claim = shop.claim()
    for _ in range(2):
        error = shop.run(greeting="hello", size="1Gi")
        shop.helm.turn()
        assert shop.claim() == claim
        assert error.startswith("Helm could not install shop") and "PersistentVolumeClaim" in error
        assert "Nothing was uninstalled" in error
    assert shop.run(greeting="welcome") is None
    assert (shop.claim(), shop.shown(), steps(shop.plan())) == (claim, "welcome", {})


@pytest.mark.long
@every_generation
def test_a_first_install_that_failed_is_finished_without_an_uninstall(shop):
    assert "Helm could not install shop" in shop.run(pin=1234)
    claim = shop.claim()
    assert shop.run(pin="secret") is None
    assert shop.claim() == claim


def test_a_job_that_ended_well_and_did_nothing_is_no_success(shop):
    assert shop.run(greeting="hello") is None
    shop.entry["spec"] = {"failurePolicy": "abort"}
    shop.run(greeting="welcome", size="1Gi")
    shop.helm.turn()
    assert "wait for Helm to install shop" in steps(shop.plan())["s1"]
    [failed] = shop.client.items(SECRET, shop.namespace, "status=failed")
    shop.client.delete(*locate(failed))
    assert "Helm could not install shop" in shop.run()


@pytest.mark.long
def test_nor_is_a_rollback_by_hand(shop):
    assert shop.run(greeting="hello") is None and shop.run(greeting="welcome") is None
    assert shop.helm.helm("rollback", "shop", f"--namespace={shop.namespace}").returncode == 0
    assert (shop.run(), shop.shown()) == (None, "welcome")


@pytest.mark.parametrize("helm", [3], indirect=True)
def test_a_hand_edit_does_not_fail_the_next_job_under_helm_4(shop):
    assert shop.run(greeting="hello") is None
    claim = shop.claim()
    shop.client.patch(MAP, "shop", shop.namespace, {"data": {"greeting": "edited"}})
    assert shop.run(greeting="hello", public=True) is None
    assert (shop.claim(), shop.shown()) == (claim, "hello")


def test_charts_that_come_as_text_keep_the_types_of_their_values(shop):
    shop.site.set(k3s_helm_charts=yaml.safe_dump([{**shop.entry, "values": {"public": False}}]))
    assert (shop.run(), shop.shown("public")) == (None, "no")


@pytest.mark.parametrize("helm", [pytest.param(1, marks=pytest.mark.long), 3], indirect=True)
@pytest.mark.parametrize(("bad", "words"), [({"pin": 1234}, "Secret"), ({"complain": True}, "no use for ***")])
def test_helms_error_shows_no_secret(shop, bad, words):
    shop.entry.update(spec={"failurePolicy": "abort"}, on_failure="fail")
    assert shop.run(password="hunter2") is None
    said = shop.run(password="hunter2", **bad) + str(shop.plan().findings.warnings) + str(shop.site.live)
    assert words in said and "hunter2" not in said and "aHVudGVyMg" not in said


def test_the_refusal_of_a_chart_without_a_version_names_the_installed_one(shop):
    assert shop.run(greeting="hello") is None
    shop.entry.update(chart="shop", repo="https://charts.example")
    assert "1.0.0 is installed" in refused(shop.plan(greeting="hello"), "manifests")


@pytest.mark.parametrize("helm", [1, pytest.param(2, marks=pytest.mark.long)], indirect=True)
def test_a_config_of_a_packaged_chart_is_waited_for_and_brings_no_reinstall(shop):
    def configured(values):
        config = thing(CONFIG, "traefik", HOME, spec={"valuesContent": values})
        shop.site.set(k3s_manifests=[{"name": "traefik-values", "content": config}])
        return shop.run()

    shop.package()
    claim = shop.claim()
    assert "Helm could not install traefik" in (configured("size: 1Gi") or "")
    shop.helm.turn()
    assert (configured("greeting: welcome"), shop.shown(), shop.claim()) == (None, "welcome", claim)


def test_an_upgrade_waits_for_the_packaged_charts_and_fails_only_for_a_failed_release(shop):
    def upgrade(patch, image):
        shop.helm.image = image
        shop.site.set(k3s_version=f"v1.31.{patch}+k3s1")
        return shop.run()

    shop.package()
    assert (upgrade(5, "helm:2"), shop.warnings) == (None, [])
    assert [
        each["metadata"]["labels"]["version"] for each in shop.client.items(SECRET, shop.namespace, "status=deployed")
    ] == ["2"]
    assert upgrade(6, None) is None and "traefik (ImagePullBackOff)" in shop.warnings[0]
    assert steps(shop.plan()) == {}

    claim = shop.claim()
    shop.client.patch(CHART, "traefik", HOME, {"spec": {"valuesContent": "size: 1Gi"}})
    assert "Helm could not install traefik" in upgrade(7, "helm:3")
    assert "Helm could not install traefik" in shop.run()
    assert shop.claim() == claim


def test_a_new_chart_gets_more_tries_while_one_that_it_may_need_is_starting(shop, tmp_path, monkeypatch):
    """The namespace stands for a webhook: Helm begins the release, and the API refuses one of its objects."""
    monkeypatch.setattr(jobs, "_PAUSE_BETWEEN_TRIES", 0)
    late, turn, turns = f"{shop.namespace}-late", shop.helm.turn, []
    template = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: late, namespace: {late}}}\n"

    def slow_turn():
        turns.append(turn())
        if len(turns) == 4:
            shop.client.create(thing(NAMESPACE, late))

    monkeypatch.setattr(shop.helm, "turn", slow_turn)
    second = {**shop.entry, "name": "late", "chart": pack(tmp_path / "late.tgz", template)}
    shop.site.set(k3s_helm_charts=[shop.entry, second])
    assert shop.run() is None and shop.client.get(MAP, "late", late)


def test_a_charts_objects_go_back_and_stay_helms(shop):
    assert shop.run(greeting="hello", password="hunter22") is None
    marked = {"metadata": {"annotations": {drift_on_node.OWNER: "keelson-chart-shop"}}}
    shop.client.patch(CHART, "shop", HOME, marked)
    shop.site.compare = lambda contents: {"drift": drift_on_node.look(drift.to_compare(contents), {}, shop.api)}
    assert steps(shop.plan()) == {}
    shop.client.delete(SECRET, "auth", shop.namespace)
    shop.client.patch(MAP, "shop", shop.namespace, {"data": {"greeting": "edited"}})
    [step] = shop.plan().cluster.servers[0].steps
    assert step.what.startswith("put back Secret auth") and "hunter22" not in str(step.diff)
    assert drift_on_node.put_back(**step.call.arguments, api=shop.api) == {}
    assert (shop.shown(), steps(shop.plan())) == ("hello", {})

    shop.client.patch(MAP, "shop", shop.namespace, {"data": {"greeting": "edited"}})
    assert "put back" not in str(steps(shop.plan(greeting="welcome")))
    assert shop.run() is None
    assert shop.client.get(SECRET, "auth", shop.namespace)["data"]["password"] == base64.b64encode(b"none").decode()

"""Looking for a chart in its repository's index."""

from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher import install
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.settings import RancherSettings

from tests.unit.release.conftest import mirror, serve  # noqa: F401 - fixtures

RANCHERS = [{"version": each} for each in ("2.15.1-rc1", "2.15.0", "2.14.3", "2.14.2", "nonsense")]
INDEX = yaml.safe_dump({"entries": {"rancher": RANCHERS, "cert-manager": [{"version": "v1.19.6"}]}}).encode()


@pytest.fixture
def ask(mirror):  # noqa: F811
    def problems(version, index=INDEX, installed=None, **more):
        mirror.routes["/charts/index.yaml"] = index
        given = {"version": version, "hostname": "rancher.example.com", **more}
        given.update(chart_repo=f"{mirror.url}/charts/", cert_manager_repo=f"{mirror.url}/charts")
        goal = RancherSettings.read({f"rancher_{key}": value for key, value in given.items()}).goal
        chart = installed and {"spec": {**goal.chart.spec(), "version": installed}}
        return install.unpublished(SimpleNamespace(get=lambda *_: chart), goal, {})

    return problems


def test_a_version_that_is_not_published_is_refused_with_those_that_are(ask):
    assert ask("v2.14.3", cert_manager_version="1.19.6") == []
    rancher, cert_manager = ask("2.14.4", installed="2.14.3", cert_manager_version="1.19.9")
    assert "has no rancher 2.14.4. It has 2.14.3 and 2.15.0." in rancher and "rancher_chart_repo" in rancher
    assert "has no cert-manager 1.19.9. It has 1.19.6. Correct" in cert_manager
    assert "no release of that chart" in ask("2.14.3", b"entries: {}")[0]


@pytest.mark.parametrize("index", [404, 503, b"<html>Sign in</html>", b"a: [", b"\xff\xfe\x00", b""])
def test_a_repository_that_gives_no_index_is_left_to_helm(ask, index):
    assert ask("2.14.4", index) == []


def test_an_installed_version_costs_no_download(ask, mirror):  # noqa: F811
    assert ask("2.14.4", installed="2.14.4") == []
    assert mirror.requests == []

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Installs a chart through k3s's HelmChart resource, and follows it as a server follows the charts of site.yml."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from ....module_utils.errors import KeelsonError
from ....module_utils.kube.client import CRD, Kind
from ....module_utils.kube.compare import covers
from ....module_utils.kube.helm import jobs, release
from ....module_utils.kube.helm.release import HOME
from ....module_utils.kube.objects import Object, dig
from ....module_utils.kube.rest import Rest
from ....module_utils.kube.sync import OWNER_LABEL, Session
from ....module_utils.replies import Reply
from ...model.findings import how_to_waive
from .charts import OTHER_REPOSITORIES, Source
from .values import Values

HELM_CHART = Kind("helm.cattle.io/v1", "HelmChart")
WAIVER = "helm-reinstall"


class Chart:
    """One of the role's charts, with the values that it is to have."""

    def __init__(self, session: Session, source: Source, namespace: str, values: Values) -> None:
        self._session, self._client, self._api = session, session.client, session.client.rest
        self._source, self._name, self._namespace = source, source.name, namespace
        # JSON is YAML in which no text can be taken for a number or a flag.
        self._text = json.dumps(
            json.loads(json.dumps(values, default=str)), indent=1, sort_keys=True, ensure_ascii=False
        )

    def deploy(self, timeout: int, may_reinstall: bool) -> None:
        """Install or upgrade the release, and wait for it. Without `may_reinstall`, refuse to risk an uninstall."""
        self._write(may_reinstall)
        try:
            for step in (jobs.retry, jobs.progress):
                self._session.wait(self._until_deployed(step), timeout, f"{self._name} {self._source.version}")
        except KeelsonError as error:
            if self._name == "rancher" and re.search(r"chart .* not found|no chart version found", str(error)):
                raise KeelsonError(f"{error}\n{OTHER_REPOSITORIES}") from None
            raise

    def _write(self, may_reinstall: bool) -> None:
        inputs = {
            **dict.fromkeys(("repo", "chart", "version", "chartContent", "set")),
            "targetNamespace": self._namespace,
            "valuesContent": self._text,
            **self._source.spec(),
        }
        # The API drops a field that it does not know, and each run would then write it anew.
        known = self._known_fields()
        safeguards = {key: value for key, value in release.SAFEGUARDS.items() if key in known}
        present = release.Release(self._api, self._name)
        if not (may_reinstall or covers(present.spec, inputs)) and present.installed:
            overridden = present.config.get("failurePolicy") == "reinstall"
            if risk := release.risk_of_reinstall(self._name, "failurePolicy" in known, overridden):
                raise KeelsonError(risk + how_to_waive(WAIVER))
        wanted = {
            "apiVersion": HELM_CHART.api_version,
            "kind": HELM_CHART.name,
            "metadata": {"name": self._name, "namespace": HOME, "labels": {OWNER_LABEL: self._session.owner}},
            "spec": {**inputs, **safeguards},
        }
        self._session.ensure(wanted, secret=("valuesContent", "chartContent"))

    def _known_fields(self) -> set[str]:
        crd = self._client.get(CRD, "helmcharts.helm.cattle.io") or {}
        schemas: list[Object] = [dig(each, "schema", "openAPIV3Schema") for each in dig(crd, "spec", "versions") or []]
        return {name for each in schemas for name in dig(each, "properties", "spec", "properties") or {}}

    def _until_deployed(self, step: Callable[[Rest, list[str]], Reply]) -> Callable[[], str | None]:
        return lambda: None if self._is_deployed() else step(self._api, [self._name]).get("waiting_for")

    def _is_deployed(self) -> bool:
        """Return whether Helm's last record has this version and these values, whatever has become of its job."""
        found = release.Release(self._api, self._name)
        if found.status != "deployed" or str(found.version).lstrip("v") != str(self._source.version):
            return False
        return covers(dig(found.installed, "config"), json.loads(self._text))

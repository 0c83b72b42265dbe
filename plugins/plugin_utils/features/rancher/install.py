# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Installs cert-manager and Rancher on the cluster, and waits until Rancher answers."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

from ....module_utils.errors import KeelsonError
from ....module_utils.kube.client import CRD, DEPLOYMENT, SECRET, Client
from ....module_utils.kube.compare import covers
from ....module_utils.kube.helm.release import HOME
from ....module_utils.kube.objects import Object, dig
from ....module_utils.kube.rest import ApiError
from ....module_utils.kube.rollout import not_ready_reason
from ....module_utils.kube.sync import Session
from ....module_utils.rancher.kinds import CLUSTER, SERVICE, SYSTEM
from ....module_utils.rancher.semver import SemVer
from . import charts, index, proxy
from .helm import HELM_CHART, Chart
from .settings import Install
from .values import BOOTSTRAP_SECRET, Values, cert_manager_values

# From Rancher 2.11, it would otherwise upgrade k3s itself, against the inventory.
NO_UPGRADES = {"rancher.io/imported-cluster-version-management": "false"}
_CERT_MANAGER = "cert-manager"
_OF_RELEASE = f"app.kubernetes.io/instance={_CERT_MANAGER}"


def obstacles(session: Session, wanted: Install) -> list[str]:
    """Return the problems that only the live cluster can show. Nothing is written."""
    client = session.client
    found = wanted.rejections(_kubernetes(client))
    if not client.serves(HELM_CHART):
        found.append("The cluster has no HelmChart resource. Take disable-helm-controller out of its configuration.")
    if client.get(DEPLOYMENT, "cattle-cluster-agent", SYSTEM):
        found.append("Another Rancher manages this cluster, and two would fight over it. Remove it from that one.")
    chart, running = client.get(HELM_CHART, "rancher", HOME), client.get(DEPLOYMENT, "rancher", SYSTEM)
    if (chart or running) and not (chart and session.owns(chart)) and not wanted.adopt:
        found.append(
            "Rancher is on this cluster already, but not by this role, whose values would replace its own. "
            "Carry them over into the variables, then set rancher_adopt: true."
        )
    current = SemVer.read(str(dig(running, "metadata", "labels", "chart")).removeprefix("rancher-"))
    target = wanted.chart.version
    if current and target and target < current:
        found.append(f"Rancher {current} runs here, and cannot be taken back to {target}. Restore its backup instead.")
    elif current and target and target.minor > (current.minor[0], current.minor[1] + 1):
        step = f"{current.minor[0]}.{current.minor[1] + 1}"
        found.append(f"Rancher {current} runs here, and {target} skips a minor version. Go to {step} first.")
    if dig(wanted.values, "ingress", "tls", "source") == "secret" and wanted.values.get("tls") != "external":
        name = _tls_secret(wanted)
        if not wanted.tls.certificate and not client.get(SECRET, name, SYSTEM):
            found.append(f"There is no Secret {SYSTEM}/{name}. Set rancher_tls_certificate and rancher_tls_key.")
    return found + unpublished(client, wanted, os.environ)


def install(session: Session, wanted: Install, timeout: int) -> None:
    if wanted.cert_manager:
        _cert_manager(session, wanted, wanted.cert_manager, timeout)
    _secrets(session, wanted)
    _deploy(session, wanted, wanted.chart, SYSTEM, wanted.values, timeout)
    client = session.client
    session.wait(lambda: _unhealthy(client), timeout, "Rancher to answer")
    session.wait(lambda: None if client.get(CLUSTER, "local") else "it is not there", timeout, "the cluster `local`")
    keep_upgrades(session)


def unpublished(client: Client, wanted: Install, environ: Mapping[str, str]) -> list[str]:
    """Return a problem for each chart that its repository lacks. One that is installed already is not asked for."""
    charts_there = {each.name: dig(client.get(HELM_CHART, each.name, HOME), "spec") for each in wanted.sources}
    new = [each for each in wanted.sources if not covers(charts_there[each.name], each.spec())]
    return [problem for each in new if (problem := index.missing(each, environ))]


def _deploy(
    session: Session, wanted: Install, source: charts.Source, namespace: str, values: Values, timeout: int
) -> None:
    """Install or upgrade one of the two charts, with k3s_proxy unless its values name a proxy of their own."""
    given = proxy.for_chart(source.name, values, wanted.proxy)
    in_secret = proxy.has_login(given)
    if in_secret:
        stored = session.ensure(proxy.secret(given, namespace))
        values = proxy.from_secret(values, given, stored["metadata"].get("uid", ""))
    else:
        values = proxy.as_values(source.name, values, given)
    Chart(session, source, namespace, values).deploy(timeout, wanted.may_reinstall)
    if not in_secret:
        session.remove(SECRET, proxy.SECRET_NAME, namespace)


def keep_upgrades(session: Session) -> None:
    def annotate(cluster: Object) -> None:
        cluster["metadata"]["annotations"] = {**(cluster["metadata"].get("annotations") or {}), **NO_UPGRADES}

    session.edit(CLUSTER, "local", None, annotate, "turned off version management of", secret=True)


def _kubernetes(client: Client) -> tuple[int, int, int]:
    return SemVer.exact(client.rest.send("GET", "/version")["gitVersion"], "The cluster's version", "v1.31.4").numbers


def _cert_manager(session: Session, wanted: Install, source: charts.Source, timeout: int) -> None:
    client = session.client
    chart = client.get(HELM_CHART, _CERT_MANAGER, HOME)
    if not (chart and session.owns(chart)):
        controllers = client.items(DEPLOYMENT, labels=f"app.kubernetes.io/name={_CERT_MANAGER}")
        if chart or (client.get(CRD, "issuers.cert-manager.io") and any(controllers)):
            return
    version = source.version
    if version is None:
        if dig(chart, "spec", "chartContent"):
            raise KeelsonError(
                "cert-manager was installed from an archive. Set rancher_cert_manager_archive again, or "
                "rancher_cert_manager_version to take it from the repository."
            )
        # What is installed stays, so that a new release of this collection upgrades nothing by itself.
        installed = SemVer.read(dig(chart, "spec", "version") or "")
        version = installed or charts.default_cert_manager(_kubernetes(client))
        source = replace(source, version=version)
    session.ensure_namespace(_CERT_MANAGER)
    values = cert_manager_values(version, wanted.registry, wanted.cert_manager_values)
    _deploy(session, wanted, source, _CERT_MANAGER, values, timeout)

    def reason() -> str | None:
        names = [each["metadata"]["name"] for each in client.items(DEPLOYMENT, _CERT_MANAGER, _OF_RELEASE)]
        return next(
            filter(
                None, (not_ready_reason(client, DEPLOYMENT, name, _CERT_MANAGER) for name in names or [_CERT_MANAGER])
            ),
            None,
        )

    session.wait(reason, timeout, _CERT_MANAGER)


def _tls_secret(wanted: Install) -> str:
    return str(dig(wanted.values, "ingress", "tls", "secretName") or "tls-rancher-ingress")


def _secrets(session: Session, wanted: Install) -> None:
    tls = wanted.tls
    contents = {
        _tls_secret(wanted): {"tls.crt": tls.certificate, "tls.key": tls.key},
        "tls-ca": {"cacerts.pem": tls.private_ca},
        "tls-ca-additional": {"ca-additional.pem": tls.additional_ca},
    }
    # Rancher reads this Secret once, at its first start. As a value, the password would lie open in the HelmChart.
    if not session.client.get(DEPLOYMENT, "rancher", SYSTEM):
        contents[BOOTSTRAP_SECRET] = {"bootstrapPassword": wanted.bootstrap_password}
    for name, data in contents.items():
        if all(data.values()):
            kind = "kubernetes.io/tls" if "tls.key" in data else "Opaque"
            metadata = {"name": name, "namespace": SYSTEM}
            session.ensure(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "stringData": data}
            )


def _unhealthy(client: Client) -> str | None:
    """Say why Rancher is not healthy. It is asked through the API, since the controller may have no route to it."""
    if reason := not_ready_reason(client, DEPLOYMENT, "rancher", SYSTEM):
        return reason
    ports = [each["port"] for each in dig(client.get(SERVICE, "rancher", SYSTEM), "spec", "ports") or []]
    target = "http:rancher:80" if 80 in ports else "https:rancher:443"
    try:
        answer = client.rest.text(f"{SERVICE.path(target, SYSTEM)}/proxy/healthz", "Rancher's /healthz")
    except ApiError as error:
        return str(error)
    return None if answer.strip() == "ok" else "its /healthz did not say `ok`"

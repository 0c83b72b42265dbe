# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives k3s_proxy to the pods of Rancher and cert-manager: as chart values, or through a Secret if it has a login."""

from __future__ import annotations

import hashlib
import json
from urllib.parse import urlsplit

from ....module_utils.kube.objects import Object, new
from .values import Values

SECRET_NAME = "keelson-proxy"
# By the names http_proxy, https_proxy and no_proxy.
Proxy = dict[str, str]
_URLS = ("http_proxy", "https_proxy")


def for_chart(chart: str, values: Values, proxy: Proxy) -> Proxy:
    """Return the proxy that this chart's pods are to get from the role: none, if the values settle the matter."""
    variables = {str(each.get("name")).lower() for each in _environment(values) if isinstance(each, dict)}
    own = values.keys() & ({"proxy"} if chart == "rancher" else set(_URLS))
    if own or variables.intersection(_URLS) or not proxy:
        return {}
    if chart != "rancher":
        return {**proxy, "no_proxy": values.get("no_proxy", proxy["no_proxy"])}
    # Rancher's chart has one URL for both schemes.
    url = proxy.get("https_proxy")
    return {**dict.fromkeys(_URLS, url), "no_proxy": values.get("noProxy", proxy["no_proxy"])} if url else {}


def has_login(proxy: Proxy) -> bool:
    return any(urlsplit(url).username is not None for url in _urls(proxy).values())


def as_values(chart: str, values: Values, proxy: Proxy) -> Values:
    """Return the values with the proxy under the chart's own keys."""
    if proxy and chart == "rancher":
        return {**values, "proxy": proxy["https_proxy"], "noProxy": proxy["no_proxy"]}
    return {**values, **proxy}


def secret(proxy: Proxy, namespace: str) -> Object:
    return {**new("v1", "Secret", SECRET_NAME, namespace), "type": "Opaque", "stringData": _urls(proxy)}


def from_secret(values: Values, proxy: Proxy, uid: str) -> Values:
    """Return the values with variables that read the proxy from its Secret, whose UID is given.

    A digest rolls the pods when the Secret changes. With the UID in it, only who may read the Secret can test a guess.
    """
    digest = hashlib.sha256(json.dumps([uid, _urls(proxy)], sort_keys=True).encode()).hexdigest()
    variables: list[Values] = [
        {"name": name.upper(), "valueFrom": {"secretKeyRef": {"name": SECRET_NAME, "key": name}}}
        for name in _urls(proxy)
    ]
    variables.append({"name": "KEELSON_PROXY_DIGEST", "value": f"sha256-{digest}"})
    theirs = _environment(values)
    if not any(isinstance(each, dict) and each.get("name") == "NO_PROXY" for each in theirs):
        variables.append({"name": "NO_PROXY", "value": proxy["no_proxy"]})
    # cert-manager's chart would set NO_PROXY a second time.
    others = {key: value for key, value in values.items() if key != "no_proxy"}
    return {**others, "extraEnv": [*theirs, *variables]}


def _urls(proxy: Proxy) -> Proxy:
    return {name: proxy[name] for name in _URLS if name in proxy}


def _environment(values: Values) -> list[object]:
    given = values.get("extraEnv")
    return given if isinstance(given, list) else []

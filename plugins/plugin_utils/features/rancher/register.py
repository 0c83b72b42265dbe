# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Registers the cluster with a Rancher that runs elsewhere, once only.

Rancher's record of the cluster carries the UID of its kube-system namespace. So a run that was interrupted finds
that record again, even renamed, and another cluster's of the same name is never taken over.
"""

from __future__ import annotations

import base64
from urllib.parse import quote, urlsplit

import yaml

from ....module_utils.errors import KeelsonError
from ....module_utils.kube.client import DEPLOYMENT, NAMESPACE, SECRET
from ....module_utils.kube.objects import Object, dig
from ....module_utils.kube.rest import ApiError
from ....module_utils.kube.rollout import not_ready_reason
from ....module_utils.kube.sync import Session
from ....module_utils.rancher.kinds import SYSTEM
from .api import RancherApi
from .install import NO_UPGRADES
from .settings import Import

AGENT = "cattle-cluster-agent"
CLUSTER_UID = "keelson.k3s/cluster-uid"
# The manifest gives some of these a namespace, which kubectl ignores.
_CLUSTER_SCOPED = ("Namespace", "ClusterRole", "ClusterRoleBinding", "PriorityClass")


class Registration:
    def __init__(self, session: Session, wanted: Import, timeout: int) -> None:
        self._session, self._client, self._name, self._timeout = session, session.client, wanted.name, timeout
        self._api = RancherApi(wanted)
        self._uid: str = dig(self._client.get(NAMESPACE, "kube-system"), "metadata", "uid")

    def run(self) -> str | None:
        """Register the cluster, and return its id in Rancher; None in check mode, if it has none yet."""
        if self._client.get(DEPLOYMENT, "rancher", SYSTEM):
            raise KeelsonError(
                "Rancher itself runs on this cluster, so it cannot be imported. Drop rancher_import_url."
            )
        server_url = self._setting("server-url")
        if not server_url:
            raise KeelsonError(f"Rancher at {self._api.url} has no server-url for agents to call. Set it there first.")
        agent = self._client.get(DEPLOYMENT, AGENT, SYSTEM)
        if agent is None and self._setting("agent-tls-mode") == "strict" and not self._setting("cacerts"):
            raise KeelsonError(
                f"Rancher at {self._api.url} publishes no CA, and its agent-tls-mode is strict, so its agent would "
                "trust nothing. With a public certificate, set that to system-store; else give Rancher its private CA."
            )
        cluster = self._of_agent(agent, server_url) if agent else self._find()
        if cluster is None:
            cluster = self._create()
        else:
            self._annotate(cluster)
        if agent is None:
            self._deploy_agent(cluster)
        self._session.wait(lambda: self._inactive(cluster), self._timeout, "Rancher to show the cluster as active")
        return cluster.get("id")

    def _setting(self, name: str) -> str:
        """Return a setting of Rancher's, or an empty text if this version lacks it."""
        try:
            setting = self._api.request("GET", f"/v3/settings/{name}", "read its settings")
        except ApiError as error:
            if error.status != 404 or name == "server-url":
                raise
            return ""
        return str(setting.get("value") or setting.get("default") or "")

    def _get(self, cluster_id: str) -> Object:
        return self._api.request("GET", f"/v3/clusters/{quote(cluster_id, safe='')}", f"read the cluster {cluster_id}")

    def _of_agent(self, agent: Object, server_url: str) -> Object:
        pod = agent["spec"]["template"]["spec"]
        settings = {each["name"]: each.get("value") for one in pod["containers"] for each in one.get("env", [])}
        owner = settings.get("CATTLE_SERVER") or "an unknown address"
        if _origin(owner) not in (_origin(server_url), _origin(self._api.url)):
            raise KeelsonError(f"The Rancher at {owner} manages this cluster already. Remove it from that one first.")
        mounted = [dig(volume, "secret", "secretName") or "" for volume in pod.get("volumes", [])]
        name = next((each for each in mounted if each.startswith("cattle-credentials")), None)
        secret = self._client.get(SECRET, name, SYSTEM) if name else None
        cluster_id, token = (
            base64.b64decode(dig(secret, "data", key) or "").decode() for key in ("namespace", "token")
        )
        try:
            cluster = self._get(cluster_id) if cluster_id else self._by_token(token)
        except ApiError as error:
            if error.status != 404:
                raise
            cluster = None
        if cluster is None:
            raise KeelsonError(
                f"This cluster has an agent of {owner}, which does not show it. If it was removed there, delete the "
                f"Deployment {SYSTEM}/{AGENT} and run this again; otherwise use the token of a user who can see it."
            )
        return cluster

    def _by_token(self, token: str) -> Object | None:
        """Find the cluster's record by the agent's registration token, since some manifests leave the id blank."""
        for cluster in self._api.items("clusters"):
            if dig(cluster, "annotations", CLUSTER_UID) == self._uid:
                return cluster
        issued = (each for each in self._api.items("clusterregistrationtokens") if token and each.get("token") == token)
        return next((self._get(each["clusterId"]) for each in issued), None)

    def _find(self) -> Object | None:
        """Find the record of a cluster without an agent: its own, or one made by hand that no agent has reached."""
        named = None
        for cluster in self._api.items("clusters"):
            if dig(cluster, "annotations", CLUSTER_UID) == self._uid:
                return cluster
            if str(cluster.get("name")).lower() == self._name:
                named = cluster
        unused = named and named.get("state") == "pending" and named.get("driver") in (None, "", "imported")
        if named and (dig(named, "annotations", CLUSTER_UID) or not unused):
            raise self._taken()
        return named

    def _taken(self) -> KeelsonError:
        return KeelsonError(
            f"Rancher has another cluster named {self._name}. Choose another rancher_import_name, or remove that one."
        )

    def _create(self) -> Object:
        body = {"type": "cluster", "name": self._name, "annotations": {**NO_UPGRADES, CLUSTER_UID: self._uid}}
        created: Object | None = body
        try:
            if not self._session.check_mode:
                created = self._api.request("POST", "/v3/clusters", "create clusters", body)
        except ApiError as error:
            if error.reason != "NotUnique":
                raise
            created = self._find()  # a retry of our own request, or a cluster that this user cannot see
        if created is None:
            raise self._taken()
        self._session.actions.append(f"created the cluster {self._name} in Rancher")
        return created

    def _annotate(self, cluster: Object) -> None:
        marks = {**NO_UPGRADES, CLUSTER_UID: self._uid}
        if marks.items() <= (cluster.get("annotations") or {}).items():
            return
        for last in () if self._session.check_mode else (False, False, True):
            body = {**cluster, "annotations": {**(cluster.get("annotations") or {}), **marks}}
            try:
                self._api.request("PUT", f"/v3/clusters/{quote(cluster['id'], safe='')}", "update the cluster", body)
                break
            except ApiError as error:
                if error.status != 409 or last:
                    raise
            cluster = self._get(cluster["id"])
        self._session.actions.append(f"turned off version management of the cluster {cluster['name']} in Rancher")

    def _deploy_agent(self, cluster: Object) -> None:
        if self._session.check_mode:
            self._session.actions.append(f"created Deployment {SYSTEM}/{AGENT}")
            return
        urls: list[str] = []

        def reason() -> str | None:
            tokens = self._api.items("clusterregistrationtokens", clusterId=cluster["id"])
            own = [each for each in tokens if each.get("clusterId") == cluster["id"] and each.get("manifestUrl")]
            urls.extend(each["manifestUrl"] for each in sorted(own, key=lambda one: one.get("name") != "default-token"))
            return None if urls else "it has made none"

        self._session.wait(reason, self._timeout, "Rancher's registration token")
        # The agent last: its presence is what marks the registration as done.
        for document in sorted(_documents(self._api.manifest(urls[0])), key=lambda each: each["kind"] == "Deployment"):
            if document["kind"] in _CLUSTER_SCOPED:
                document["metadata"].pop("namespace", None)
            self._session.ensure(document, secret=("env",))

    def _inactive(self, cluster: Object) -> str | None:
        now = self._get(cluster["id"])
        if now.get("state") == "active":
            return None
        agent = (
            not_ready_reason(self._client, DEPLOYMENT, AGENT, SYSTEM)
            or f"see `kubectl logs -n {SYSTEM} deploy/{AGENT}`"
        )
        return f"it is {now.get('state')} ({now.get('transitioningMessage') or 'no message'}); {agent}"


def _origin(url: str) -> str:
    return urlsplit(url.strip().lower()).netloc.removesuffix(":443")


def _documents(manifest: bytes) -> list[Object]:
    try:
        documents = [each for each in yaml.safe_load_all(manifest) if each]
    except yaml.YAMLError:  # its message would quote the token
        documents = []
    whole = all(dig(each, "apiVersion") and dig(each, "kind") and dig(each, "metadata", "name") for each in documents)
    if not whole or not any((each["kind"], each["metadata"]["name"]) == ("Deployment", AGENT) for each in documents):
        raise KeelsonError(f"What Rancher sent is not a manifest with {AGENT}. Check any proxy in front of it.")
    return documents

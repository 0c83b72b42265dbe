# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which parts of k3s a server runs, and the settings that choose between implementations."""

from __future__ import annotations

from ...module_utils.wording import closest
from ..releases import history
from .addresses import is_dns_name
from .options import OPTIONS
from .problems import quote
from .review import Review
from .values import COMPONENTS

# Packaged manifests that are not in k3s's own list of components, but that `disable` removes all the same.
_MANIFESTS = (
    "ccm", "rolebindings", "aggregated-metrics-reader", "auth-delegator", "auth-reader", "metrics-apiservice",
    "metrics-server-deployment", "metrics-server-service", "resource-reader",
)  # fmt: skip
_MISTAKES = {
    "flannel": "flannel-backend: none",
    "klipper": "servicelb",
    "klipper-lb": "servicelb",
    "local-path": "local-storage",
    "local-path-provisioner": "local-storage",
    "metrics": "metrics-server",
}
_CHOICES = {
    "egress-selector-mode": ("agent", "cluster", "pod", "disabled"),
    "secrets-encryption-provider": ("aescbc", "secretbox"),
}
# Each backend with the changes that brought it and took it away.
_BACKENDS: dict[str, tuple[history.Change | None, history.Change | None]] = {
    "vxlan": (None, None),
    "host-gw": (None, None),
    "none": (None, None),
    "wireguard-native": (history.WIREGUARD_NATIVE, None),
    "wireguard": (None, history.WIREGUARD_REMOVED),
    "ipsec": (None, history.IPSEC_REMOVED),
    "tailscale": (history.TAILSCALE, None),
}


def disabled_components(review: Review) -> set[str]:
    disabled = set()
    for key in ("disable", "no-deploy"):
        for name in review[key]:
            disabled.add(name)
            if name not in COMPONENTS and name not in _MANIFESTS and not _is_off_already(review, name.lower()):
                _unknown_component(review, key, name)
    if review["disable-cloud-controller"] and ("servicelb" in disabled or not review.has(history.CCM_RUNS_SERVICELB)):
        disabled.add("ccm")
    return disabled


def _is_off_already(review: Review, word: str) -> bool:
    """Return whether what the word stands for is also turned off in the way that works."""
    if word == "flannel":
        return bool(review["flannel-backend"] == "none")
    return bool(f"disable-{word}" in OPTIONS and review[f"disable-{word}"]) or _MISTAKES.get(word) in review["disable"]


def _unknown_component(review: Review, key: str, name: str) -> None:
    word = name.lower()
    guess = _MISTAKES.get(word) or closest(word, COMPONENTS, cutoff=0.75) or closest(word.split()[0], COMPONENTS, 0.75)
    if f"disable-{word}" in OPTIONS:
        guess = f"disable-{word}: true"
    message = f"{key} has {quote(name)}, which is not a packaged component"
    if guess:
        review.refuse("unknown-component", key, f"{message}, so nothing would be turned off. Did you mean {guess}?")
    else:
        review.warn(f"{message} ({', '.join(COMPONENTS)}). It acts only on a manifest of your own with that name.")


def check_choices(review: Review) -> None:
    _check_flannel(review)
    for key, choices in _CHOICES.items():
        if review[key] not in choices:
            message = f"{key} is {quote(review[key])}, which k3s does not know. Use one of {', '.join(choices)}."
            if history.is_newer_than_known(review.version) or (
                key.startswith("secrets") and not review["secrets-encryption"]
            ):
                review.warn(message)
            else:
                review.refuse("value", key, message)
    mode = review["egress-selector-mode"]
    if not review.runs_kubelet and mode in ("agent", "disabled") and review.has(history.EGRESS_SELECTOR):
        review.warn("With disable-agent, webhooks and metrics may need egress-selector-mode: cluster or pod.")
    for key in ("docker", "container-runtime-endpoint"):
        if review["embedded-registry"] and review[key] and review.runs_kubelet:
            message = f"embedded-registry needs k3s's own containerd, but {key} is set. Remove one of them."
            review.refuse("value", "embedded-registry", message)
    namespace = review["servicelb-namespace"]
    if not is_dns_name(namespace) or "." in namespace or len(namespace) > 63:
        message = f"servicelb-namespace is {quote(namespace)}. Use lower-case letters, digits and hyphens."
        review.refuse("invalid-name", "servicelb-namespace", message)
    if review["helm-job-image"] and review.has(history.HELM_JOB_IMAGE_DEPRECATED):
        review.warn("helm-job-image is deprecated. Use helm-controller-arg: default-job-image=IMAGE.")
    if int(review["write-kubeconfig-mode"] or "0", 8) & 0o002:
        review.warn("write-kubeconfig-mode lets every user on the host rewrite the administrator's kubeconfig.")


def _check_flannel(review: Review) -> None:
    key = "flannel-backend"
    backend, has_options, _ = review[key].partition("=")
    if review["flannel-conf"]:
        return
    if backend not in _BACKENDS:
        usable = [name for name, (first, last) in _BACKENDS.items() if not last and (not first or review.has(first))]
        message = f"{key} is {quote(backend)}, which k3s does not know. Use one of {', '.join(usable)}."
        if history.is_newer_than_known(review.version) and not closest(backend, usable):
            review.warn(message)
        else:
            review.refuse("value", key, message)
        return
    first, last = _BACKENDS[backend]
    if first:
        review.require(first, key, f"{key} {backend}", "Use vxlan, or upgrade.")
    if last and review.has(last):
        review.refuse("wrong-version", key, f"{key} {backend} was removed in k3s {last}. Use wireguard-native.")
    if has_options and review.has(history.FLANNEL_OPTIONS_REMOVED):
        message = (
            f"Options after {key} {backend} were removed in k3s {history.FLANNEL_OPTIONS_REMOVED}. Use flannel-conf."
        )
        review.refuse("wrong-version", key, message)
    elif has_options:
        review.require(history.FLANNEL_OPTIONS, key, f"An option after {key} {backend}", "Use flannel-conf.")

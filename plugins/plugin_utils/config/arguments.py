# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether Kubernetes' components and etcd take the arguments that k3s passes on to them, at this version."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.wording import closest
from ..releases import arguments, history
from ..releases.table import describe
from ..releases.version import Version
from . import argument_forms
from .problems import quote
from .review import Review
from .sources import GO_BOOLEANS

CHECK = "rejected-argument"
# By k3s's key, the keys that keep its component from running.
_COMPONENTS = {
    "kube-apiserver-arg": ("disable-apiserver",),
    "kube-controller-manager-arg": ("disable-controller-manager",),
    "kube-scheduler-arg": ("disable-scheduler",),
    "kube-cloud-controller-manager-arg": ("disable-cloud-controller",),
    "kubelet-arg": ("disable-agent",),
    "kube-proxy-arg": ("disable-agent", "disable-kube-proxy"),
}
# No program of this one is published, so its list of flags could not be tried.
_UNTRIED = "kube-cloud-controller-manager"
_PLUGIN_FLAGS = ("enable-admission-plugins", "disable-admission-plugins")
_NOUNS = {"gate": "feature gate", "plugin": "admission plugin"}
# Kubernetes copies a fix to this many older minors.
_BACKPORTS = 3
# To k3s, a + or - after the name means to add to its own value.
_ITEM = re.compile(r"(\w[\w.-]{0,99}?)[+-]?(?:=(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Context:
    """What is known of a node besides the configuration under review."""

    # The settings that it has worked with, and the release on which it did, if that is certain.
    settings: Mapping[str, Any] = field(default_factory=dict)
    version: Version | None = None
    # The keys whose component the servers switch off for it.
    unused: Collection[str] = ()

    def had(self, key: str, item: str) -> bool:
        return item in (str(each).removeprefix("--") for each in self.settings.get(key) or ())


def check_arguments(review: Review, context: Context, runs_etcd: bool) -> None:
    """Refuse the arguments with which k3s is certain to exit, and warn of those with which it may."""
    same_minor = context.version is not None and context.version.minor == review.version.minor
    for key, switches in _COMPONENTS.items():
        if not review[key] or key in context.unused or any(review[switch] for switch in switches):
            continue
        items = [match for match in map(_ITEM.fullmatch, review[key]) if match]
        if not review.has(history.REPEATED_ARGUMENTS):
            items = list({match[1]: match for match in items}.values())
        if key == "kubelet-arg" and review.has(history.KUBELET_DROP_INS):
            _warn_of_dropped(review, items)
        # A component that acts as an older release has that one's gates.
        emulates = any(match[1] == "emulated-version" for match in items)
        for match in items:
            if not (same_minor and context.had(key, match[0])) and not (emulates and match[1] == "feature-gates"):
                _check_flag(review, key, match[1], "true" if match[2] is None else match[2])
    for match in filter(None, map(_ITEM.fullmatch, review["etcd-arg"] if runs_etcd else ())):
        _check_etcd(review, match[1], match[2], is_new=not context.had("etcd-arg", match[0]))


def _warn_of_dropped(review: Review, items: list[re.Match[str]]) -> None:
    """Warn of the item after a bare name. k3s takes it for that one's value, and passes on only the name."""
    for bare, following in itertools.pairwise(items):
        if bare[2] is None:
            review.warn(
                f"k3s drops {following[1]} from kubelet-arg, since {bare[1]} has no value. Write {bare[1]}=true."
            )
            return


def _check_flag(review: Review, key: str, name: str, value: str) -> None:
    # The components read an underscore as a hyphen.
    name = name.replace("_", "-")
    form = _look_up(review, key, key.removesuffix("-arg"), name)
    # The check of the ranges has more to say of its own flags.
    if form is None or any(each.message.startswith(f"{name} in {key} ") for each in review.problems):
        return
    if wanted := argument_forms.wanted(name, form, value):
        review.refuse(CHECK, key, f"{key} gives {name} the value {quote(value)}, with which k3s exits. Write {wanted}.")
    elif name == "feature-gates":
        for gate, setting in argument_forms.pairs(value, "="):
            _check_gate(review, key, gate.removeprefix("kube:"), setting)
    elif name in _PLUGIN_FLAGS and value and '"' not in value:
        for plugin in value.split(","):
            _look_up(review, key, "plugin", plugin)


def _check_gate(review: Review, key: str, gate: str, setting: str) -> None:
    lock = _look_up(review, key, "gate", gate)
    if lock in ("true", "false") and GO_BOOLEANS[setting] != lock:
        message = f"{key} sets the feature gate {gate} to {setting}, but {_minor(review)} locks it to {lock}"
        review.refuse(CHECK, key, f"{message}, so k3s {review.version} exits. Remove it.")


def _look_up(review: Review, key: str, kind: str, name: str) -> str | None:
    """Return what the table says of a flag, gate or plugin in this release. Report one that the release lacks."""
    minor = arguments.nearest_minor(review.version)
    known = arguments.table()[kind].get(name, {})
    if known.get(minor, "some") != "some":
        return known[minor]
    earlier, later = [each for each in known if each < minor], [each for each in known if each > minor]
    if minor in known:
        certain, why, advice = False, f"only some builds of {_minor(review)} have", "Remove it if you can."
    elif earlier:
        certain, why = True, f"Kubernetes 1.{max(earlier) + 1} removed"
        advice = _file_advice(kind, name, minor) or "Remove it."
    elif later:
        certain = min(later) > minor + _BACKPORTS or not arguments.may_have_backports(review.version)
        why, advice = f"came with Kubernetes 1.{min(later)}", "Remove it until the node runs that release."
    else:
        could_be_new = re.fullmatch(r"[A-Z]\w+" if kind in _NOUNS else r"[a-z0-9-]+", name)
        advice, is_misplaced = _advice(kind, name, minor)
        certain = arguments.is_complete(review.version) or is_misplaced or not could_be_new
        why = f"{_minor(review)} lacks" if certain else f"is unknown up to Kubernetes 1.{minor}"
    start = f"{key} has the {_NOUNS.get(kind, 'flag')} {quote(name)}, which {why}"
    if certain and kind != _UNTRIED:
        review.refuse(CHECK, key, f"{start}, so k3s {review.version} exits. {advice}")
    elif CHECK not in review.waive:
        review.warn(f"{start}. k3s {review.version} exits if it lacks that. {advice}")
    return None


def _advice(kind: str, name: str, minor: int) -> tuple[str, bool]:
    """Return what was probably meant by a name that no minor has, and whether that is a known one, spelt otherwise."""
    names = _names(kind, minor)
    if same := _spelt_otherwise(name, names):
        return f"Did you mean {same}?", True
    if in_file := _file_advice(kind, name, minor):
        return in_file, True
    homes = [key for key in _COMPONENTS if minor in arguments.table()[key.removesuffix("-arg")].get(name, {})]
    if homes and kind not in _NOUNS:
        return f"It belongs in {' or '.join(homes)}.", False
    guess = closest(name, names)
    return f"Did you mean {guess}?" if guess else "Remove it.", False


def _file_advice(kind: str, name: str, minor: int) -> str | None:
    setting = _spelt_otherwise(name, _names("kubelet-file", minor)) if kind == "kubelet" else None
    return setting and f"It is a setting of the kubelet's file only: put {setting} into k3s_kubelet_config."


def kubelet_flag(setting: str, minor: int) -> str | None:
    """Return the kubelet's flag that is named like this setting of its file."""
    return _spelt_otherwise(setting, _names("kubelet", minor))


def file_setting_advice(name: str, minor: int) -> str:
    """Return what was probably meant by a name that the kubelet's file lacks."""
    settings = _names("kubelet-file", minor)
    if not (guess := _spelt_otherwise(name, settings)) and (flag := kubelet_flag(name, minor)):
        return f"Put {flag} into kubelet-arg."
    guess = guess or closest(name, settings)
    return f"Did you mean {guess}?" if guess else "Remove it."


def _check_etcd(review: Review, name: str, value: str | None, is_new: bool) -> None:
    """Check an etcd-arg. k3s writes it into etcd's configuration file, where an unknown key is passed over."""
    settings, series = arguments.table()["etcd"], describe(review.version).etcd[1:2]
    forms = settings.get(name.lower(), {})
    # A node that has run without the setting's effect can go on so.
    refuses = is_new
    if not forms:
        refuses = is_new and not history.is_newer_than_known(review.version)
        guess = closest(name, _names("etcd", *series) if series else settings)
        fault = "which is no key of etcd's configuration file, so it has no effect. "
        fault += f"Did you mean {guess}?" if guess else "Remove it."
    elif value is None:
        fault = f"with no value, so k3s drops it. Write {name}=VALUE."
    elif series and series[0] not in forms:
        refuses, fault = False, f"which the etcd 3.{series[0]} of k3s {review.version} lacks, so it has no effect."
        if other := next(filter(_names("etcd", *series).__contains__, _renamed(name)), None):
            fault += f" It is {other} there."
    elif wanted := argument_forms.wanted_by_etcd(forms[series[0] if series else min(forms)], value):
        refuses, fault = is_new, f"with the value {quote(value)}, with which k3s exits. Write {wanted}."
    else:
        return
    message = f"etcd-arg has {quote(name)}, {fault}"
    if refuses:
        review.refuse(CHECK, "etcd-arg", message)
    elif CHECK not in review.waive:
        review.warn(message)


def _renamed(name: str) -> tuple[str, str]:
    return name.removeprefix("experimental-"), f"experimental-{name}"


def _names(kind: str, minor: int) -> list[str]:
    return [name for name, minors in arguments.table()[kind].items() if minor in minors]


def _spelt_otherwise(name: str, names: Iterable[str]) -> str | None:
    """Return the name that differs from this one only in letter case, spaces and hyphens."""
    letters = re.sub(r"\W", "", name).lower()
    return next((each for each in names if each.replace("-", "").lower() == letters), None)


def _minor(review: Review) -> str:
    return f"Kubernetes {review.version.major}.{review.version.minor}"

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether k3s knows a key, for this role and at this version."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.wording import closest
from ..releases import history
from .options import OPTIONS, SUCCESSORS, Option
from .problems import safe_key
from .review import Review
from .values import BadValueError, clean

# What people take for keys of k3s, and the collection has as variables.
_VARIABLES = {
    name: f"k3s_{name.replace('-', '_')}"
    for name in ("api-endpoint", "cluster-name", "cni", "manifests", "registries", "version")
}


def clean_config(review: Review, config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys and values that can be written, and report the rest."""
    cleaned = {}
    for key, given in config.items():
        if not check_key(review, key):
            continue
        try:
            value = clean(key, given)
        except BadValueError as error:
            review.broken.add(key)
            review.refuse("value", safe_key(key), str(error))
            continue
        if isinstance(given, int) and isinstance(value, str) and key != "service-node-port-range":
            review.warn(f"{key} was read as a number, which loses a leading zero or an underscore. Put it in quotes.")
        if value is not None:
            cleaned[key] = value
    return cleaned


def check_key(review: Review, key: str) -> bool:
    """Check that k3s takes the key in this role and version. Return whether the key may stay."""
    count = len(review.problems)
    option = OPTIONS.get(key)
    if option is None:
        _unknown(review, key)
    elif key == "config":
        review.refuse("value", key, "config names the file to read, and has no effect inside that file. Remove it.")
    elif review.role not in option.roles:
        other = option.roles[0]
        fatal = review.role == "agent" and not history.is_newer_than_known(review.version)
        effect = "an agent would not start with it" if review.role == "agent" else "a server cannot use it"
        message = f"{key} is a key for {other}s only, and {effect}. Move it to the {other}s' configuration."
        review.refuse("wrong-role", key, message, fatal=fatal)
    else:
        _check_version(review, option)
    return len(review.problems) == count


def _unknown(review: Review, key: str) -> None:
    name = safe_key(key)
    current = [key for key, option in OPTIONS.items() if (option.last_minor or 999) >= review.version.minor]
    guess = closest(key, current) or closest(key.removeprefix("k3s-"), current)
    advice = f"Did you mean {guess}?" if guess else f"Remove it, or find its name with `k3s {review.role} --help`."
    if variable := _VARIABLES.get(key.removeprefix("k3s-")):
        guess, advice = variable, f"Remove it, and set the variable {variable} in the inventory."
    if name != key:
        review.refuse("syntax", name, f"The key {name} holds characters that no key has. Write it as `key: value`.")
    elif history.is_newer_than_known(review.version):
        message = f"{name} is unknown up to k3s {history.NEWEST}, so it is written unchecked."
        review.warn(f"{message} {advice}" if guess else message)
    else:
        review.refuse("unknown-key", name, f"{name} is not a key that k3s knows. {advice}")


def _check_version(review: Review, option: Option) -> None:
    key, version = option.name, review.version
    since = (option.agent_since if review.role == "agent" else None) or option.since
    if since:
        review.require(since, key, f"The key {key}", "Remove it or upgrade.")
    if option.last_minor is None:
        return
    advice = f"Use {SUCCESSORS[key]} instead." if key in SUCCESSORS else "Remove it."
    # This one was renamed within its minor, straight after the first release.
    renamed = key == "disable-api-server" and review.has(history.RENAMES_DISABLE_API_SERVER)
    if renamed or (version.major, version.minor) > (1, option.last_minor):
        review.refuse("wrong-version", key, f"{key} was removed from k3s, and {version} lacks it. {advice}")
    else:
        review.warn(f"{key} is gone after k3s v1.{option.last_minor}. {advice}")

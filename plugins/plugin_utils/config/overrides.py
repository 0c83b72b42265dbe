# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What drop-ins and the systemd unit would make of the file that we write."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.node.layout import CONFIG
from ..releases import history
from .keys import check_key
from .options import ONE_SHOT, OPTIONS, SYNONYMS, is_list
from .problems import quote, safe_key
from .review import Review
from .sources import GO_BOOLEANS, Setting, argument_settings, drop_ins, environment_flags, file_settings, typed
from .values import ADDRESS_LISTS, BadValueError
from .yaml_text import UnreadableError

_UNIT = "the systemd unit's command line"
_ENVIRONMENT = "the systemd unit's environment"


def overlay(review: Review, config: Mapping[str, Any], sources: Mapping[str, Any]) -> dict[str, Any]:
    """Return what k3s would run with, and report whatever would defeat one of our keys."""
    stack = _Stack(review, config)
    for path, text in drop_ins(sources):
        try:
            for setting in file_settings(text):
                stack.add(setting, f"the drop-in {path}")
        except UnreadableError as error:
            review.refuse("syntax", None, f"The drop-in {path} {error}, so k3s would not start. Correct or remove it.")

    arguments = argument_settings(sources.get("arguments") or (), review.version)
    environment = environment_flags(sources.get("environment") or {})
    named = environment.pop("config", None) or next((item.values for item in arguments if item.key == "config"), None)
    ours, theirs = sources.get("path") or CONFIG, named[0] if named else CONFIG
    if ours == theirs:
        for setting in arguments:
            stack.add(setting, _UNIT)
        stack.add_environment(environment)
    elif ours == CONFIG:
        message = f"The systemd unit makes k3s read {quote(theirs)} and not {ours}."
        review.refuse("override", "config", f"{message} Remove --config and K3S_CONFIG_FILE from the unit.")
    stack.report()
    return stack.settings


class _Stack:
    def __init__(self, review: Review, config: Mapping[str, Any]) -> None:
        self.review = review
        self.config = config
        self.settings = dict(config)
        self.origins: dict[str, str] = {}
        self.spellings = {key: key for key in config}

    def add(self, setting: Setting, origin: str) -> None:
        key, review = setting.key, self.review
        if key == "config" or not self._is_known(key, origin):
            return
        if setting.spelling not in SYNONYMS and self.spellings.setdefault(key, setting.spelling) != setting.spelling:
            message = f"{key} is set under two names, one of them in {origin}, and k3s dies of that. Remove it there."
            review.refuse("override", key, message, fatal=True)
        try:
            value = typed(key, setting.values)
        except BadValueError as error:
            review.refuse("value", key, f"In {origin}, {error}")
            return
        if _is_fatal_slip(key, setting.values):
            message = f"{key} in {origin} is {quote(setting.values)}, which k3s cannot read."
            review.refuse("value", key, f"{message} Write {str(value).lower()} there.")
        if key in ONE_SHOT and value:
            review.refuse("reset", key, f"{key} in {origin} would reset the cluster at every start. Remove it there.")
            return
        if setting.appends or setting.spelling in SYNONYMS:
            if value is None:
                return
            if is_list(key):
                value = [*self.settings.get(key, ()), *value]
        self.settings.pop(key, None)
        if value is not None:
            self.settings[key] = value
        if not (setting.appends and is_list(key) and key in self.origins):
            self.origins[key] = origin

    def _is_known(self, key: str, origin: str) -> bool:
        review = self.review
        trial = Review(review.role, review.version, review.host, review.waive, {})
        if check_key(trial, key):
            return key in OPTIONS
        skipped = review.role == "server" and origin != _UNIT and review.has(history.SERVER_SKIPS_UNKNOWN_KEYS)
        for problem in trial.problems:
            message = f"In {origin}: {problem.message}"
            if skipped:
                review.warn(message)
            else:
                review.refuse(problem.check, safe_key(key), message, fatal=not problem.waivable)
        return False

    def add_environment(self, flags: Mapping[str, list[str]]) -> None:
        for key, values in flags.items():
            if key not in self.settings and self.review.role in OPTIONS[key].roles:
                since, last = OPTIONS[key].since, OPTIONS[key].last_minor or 999
                if self.review.version.minor <= last and (since is None or self.review.has(since)):
                    self.add(Setting(key, values), _ENVIRONMENT)
        # Alone among the variables, this one beats the file, in choosing where the binaries go.
        folder = flags.get("data-dir", [None])[0]
        if folder and "data-dir" in self.config and folder.rstrip("/") != self.config["data-dir"].rstrip("/"):
            message = f"K3S_DATA_DIR in {_ENVIRONMENT} is {quote(folder)}, which contradicts data-dir. Remove it there."
            self.review.refuse("override", "data-dir", message)

    def report(self) -> None:
        for key, origin in self.origins.items():
            ours, final = self.config.get(key), self.settings.get(key)
            if key in self.config and not _survives(key, ours, final):
                shown = "" if OPTIONS[key].secret or key.endswith("-arg") else f" with {quote(final or '')}"
                message = f"{key} would be overridden{shown} by {origin}. Remove it there, or make the two agree."
                self.review.refuse("override", key, message)
            beaten = key.removesuffix("-file")
            if final and key in ("token-file", "agent-token-file") and beaten in self.config and ours is None:
                message = f"{beaten} would be overridden by {key} in {origin}. Remove one of them."
                self.review.refuse("override", beaten, message)


def _is_fatal_slip(key: str, values: list[str]) -> bool:
    """Return whether a value has a slip that k3s dies of: a bad boolean, or a space in a list of addresses.

    We correct these in our own file, but k3s gets the others as they are.
    """
    if OPTIONS[key].kind == "bool":
        return any(value not in GO_BOOLEANS for value in values)
    return key in ADDRESS_LISTS and any(" " in value for value in values)


def _survives(key: str, ours: Any, final: Any) -> bool:
    if not is_list(key):
        return bool(ours == final)
    final = final or []
    if not key.endswith("-arg"):
        return set(ours) <= set(final)
    # A component takes the last of the arguments that share a name.
    last = {item.partition("=")[0]: item for item in final}
    return all(last.get(name) == item for name, item in {item.partition("=")[0]: item for item in ours}.items())

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What k3s makes of its file, drop-ins, arguments and environment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..releases.history import FLAGS_END_AT_A_WORD
from ..releases.version import Version
from .options import OPTIONS, flag_name, is_list
from .values import BadValueError, clean
from .yaml_text import UnreadableError, as_k3s_reads, read_pairs

Flags = dict[str, list[str]]
GO_BOOLEANS = {
    **dict.fromkeys(["1", "t", "T", "true", "True", "TRUE"], "true"),
    **dict.fromkeys(["0", "f", "F", "false", "False", "FALSE"], "false"),
}


@dataclass(frozen=True)
class Setting:
    spelling: str
    values: list[str]
    appends: bool = False

    @property
    def key(self) -> str:
        return flag_name(self.spelling)


def file_settings(text: str) -> Iterator[Setting]:
    for key, value in read_pairs(text, first_document=True):
        name = as_k3s_reads(key)
        if name != "<<":
            values = [as_k3s_reads(item) for item in (value if isinstance(value, list) else [value])]
            yield Setting(name.removesuffix("+"), values, name.endswith("+"))


def argument_settings(arguments: Sequence[str], version: Version | None = None) -> list[Setting]:
    return split_arguments(arguments, version)[0]


def split_arguments(arguments: Sequence[str], version: Version | None = None) -> tuple[list[Setting], list[str]]:
    """Return the flags that this release reads of a command line, and the words that it passes over."""
    reads_past_words = version and not FLAGS_END_AT_A_WORD.within(version)
    remaining = _flags_first(arguments) if reads_past_words else list(arguments)
    settings = []
    # Flags end at the first word that is not one.
    while remaining and remaining[0].startswith("-") and remaining[0].strip("-"):
        name, equals, value = remaining.pop(0).lstrip("-").partition("=")
        option = OPTIONS.get(flag_name(name))
        if not equals:
            takes_value = option.kind != "bool" if option else bool(remaining and not remaining[0].startswith("-"))
            value = (remaining.pop(0) if remaining else "") if takes_value else "true"
        settings.append(Setting(name, [value], appends=is_list(flag_name(name))))
    return settings, remaining


def _flags_first(arguments: Sequence[str]) -> list[str]:
    """Move stray words behind the flags, as older releases do. One after a bare boolean stays, as if its value."""
    flags: list[str] = []
    others: list[str] = []
    value_may_follow = False
    for index, word in enumerate(arguments):
        if word == "--":
            return [*flags, *others, *arguments[index:]]
        if value_may_follow and not word.startswith("-"):
            flags.append(word)
            value_may_follow = False
        elif word.startswith("-") and flag_name(word.lstrip("-").partition("=")[0]) in OPTIONS:
            flags.append(word)
            value_may_follow = "=" not in word
        else:
            others.append(word)
    return [*flags, *others]


def environment_flags(environment: Mapping[str, str]) -> Flags:
    return {
        key: [environment[option.env]] for key, option in OPTIONS.items() if option.env and environment.get(option.env)
    }


def apply(flags: Flags, setting: Setting) -> None:
    adds = setting.appends or (setting.spelling != setting.key and is_list(setting.key))
    flags[setting.key] = [*(flags.get(setting.key, ()) if adds else ()), *setting.values]


def file_flags(text: str) -> Flags:
    flags: Flags = {}
    for setting in file_settings(text):
        apply(flags, setting)
    return {key: values for key, values in flags.items() if values}


def drop_ins(sources: Mapping[str, Any]) -> list[tuple[str, str]]:
    return sorted((sources.get("drop_ins") or {}).items())


def typed(key: str, values: list[str]) -> Any:
    """Return the value as a clean configuration would hold it."""
    return clean(
        key, values if is_list(key) or (key not in OPTIONS and len(values) > 1) else values[-1:] and values[-1]
    )


def read_sources(sources: Mapping[str, Any], version: Version | None = None) -> dict[str, Any]:
    """Return the settings that k3s would run with. Files, keys and values that it could not read are left out."""
    flags: Flags = {}
    for text in (sources.get("text") or "", *(text for _, text in drop_ins(sources))):
        with contextlib.suppress(UnreadableError):
            for setting in file_settings(text):
                apply(flags, setting)
    for setting in argument_settings(sources.get("arguments") or (), version):
        apply(flags, setting)
    flags = {**environment_flags(sources.get("environment") or {}), **{k: v for k, v in flags.items() if v}}
    config = {}
    for key, values in flags.items():
        with contextlib.suppress(BadValueError):
            if key in OPTIONS and (value := typed(key, values)) is not None:
                config[key] = value
    return config

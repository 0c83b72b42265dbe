# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables that prepare a host, cleaned. Each may come as the string of an INI file or a survey."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils import structured
from ....module_utils.download import checked_url
from ....module_utils.errors import KeelsonError
from ....module_utils.parse import flag, text
from ...inventory import table
from ..vip.keepalived import Vip
from . import networks

RANCHER_RPMS = "https://rpm.rancher.io"
_MOST_ENTRIES = 1000
_LONGEST_TEXT = 64 * 1024
_NAME_PART = r"[\w@:-]+(?:/[\w@:-]+)*"


@dataclass
class Options:
    """Each field is the variable of that name with `k3s_` in front. None is `auto`."""

    firewall: str = "auto"
    firewall_members: list[str] = field(default_factory=list)
    firewall_member_ports: list[tuple[str, str]] = field(default_factory=list)
    firewall_api_sources: list[str] | None = None
    selinux: bool | None = None
    selinux_repo: str | None = RANCHER_RPMS
    selinux_package: str = ""
    kernel_modules: list[str] = field(default_factory=list)
    sysctls: dict[str, str] = field(default_factory=dict)
    proxy: dict[str, str] = field(default_factory=dict, repr=False)
    no_proxy: list[str] = field(default_factory=list)
    bin_dir: str = ""
    allow_reboot: bool = False
    airgap_dir: str = ""
    airgap_images: bool = True
    vip: str = ""
    problems: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, variables: Mapping[str, Any]) -> Options:
        options = cls()
        if text(variables.get("k3s_airgap_dir")):
            options.selinux_repo = None
        for key, reader in _READERS.items():
            value = table.value(variables, f"k3s_{key}")
            try:
                if text(value):
                    setattr(options, key, reader(value, f"k3s_{key}"))
            except KeelsonError as error:
                options.problems.append(str(error))
        with contextlib.suppress(KeelsonError):  # its own feature reports that
            options.vip = vip.address if (vip := Vip.read(variables)) else ""
        return options


def structure(value: Any, name: str) -> Any:
    """Read text as YAML if it begins like a list or a mapping, and leave any other text as it is."""
    if isinstance(value, (str, list, dict)) and len(value) > (
        _LONGEST_TEXT if isinstance(value, str) else _MOST_ENTRIES
    ):
        raise KeelsonError(f"{name} is past the limit of {_MOST_ENTRIES} entries, or {_LONGEST_TEXT} characters.")
    is_plain = isinstance(value, str) and not re.match(r"[\[{]|-\s|---|[\w./-]+:\s", text(value))
    return value if is_plain else structured.structure(text(value) if isinstance(value, str) else value, name)


def words(value: Any, name: str) -> list[str]:
    """Read a list, or one string with commas or spaces between the entries."""
    value = structure(value, name)
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, (dict, list, bool)) for item in items):
        raise KeelsonError(f"{name} must be a list of plain values.")
    return list(dict.fromkeys(word for item in items for word in re.split(r"[,\s]+", text(item)) if word))


def _firewall(value: Any, name: str) -> str:
    word = text(value).lower()
    if word in ("auto", "ufw", "firewalld", "none"):
        return word
    try:
        return "auto" if flag(value, name) else "none"
    except KeelsonError:
        raise KeelsonError(f"{name} is {word[:40]!r}. Write auto, ufw, firewalld or false.") from None


def _ranges(value: Any, name: str) -> list[str]:
    return [networks.clean(word, name) for word in words(value, name)]


def _members(value: Any, name: str) -> list[str]:
    ranges = _ranges(value, name)
    if everyone := set(ranges) & set(networks.ANYWHERE.values()):
        raise KeelsonError(
            f"{name} holds {min(everyone)}, which would let anyone into the pod network. Give the nodes' own subnets."
        )
    return ranges


def _ports(value: Any, name: str) -> list[tuple[str, str]]:
    found = []
    for word in words(value, name):
        match = re.fullmatch(r"([0-9]{1,5})(?:[-:]([0-9]{1,5}))?/(tcp|udp)", word.lower())
        low, high = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not match or not 0 < low <= high <= 65535:
            raise KeelsonError(f"{name} holds {word[:40]!r}. Write each like 4240/tcp or 9500-9504/udp.")
        found.append((match[3], str(low) if low == high else f"{low}-{high}"))
    return found


def _selinux(value: Any, name: str) -> bool | None:
    if text(value).lower() == "auto":
        return None
    try:
        return flag(value, name)
    except KeelsonError:
        raise KeelsonError(
            f"{name} is {text(value)[:40]!r}. Write auto, true or false; the host's own mode is never changed."
        ) from None


def _url(value: Any, name: str) -> str:
    url = checked_url(text(value), name)
    if re.search(r"[^!-~]|['\"\\`]", text(value)):
        raise KeelsonError(f"{name} holds a space, quote, backslash or non-ASCII character. Percent-encode it.")
    return url.rstrip("/")


def _repo(value: Any, name: str) -> str | None:
    return None if text(value).lower() in ("none", "false", "no", "off") else _url(value, name)


def _modules(value: Any, name: str) -> list[str]:
    found = words(value, name)
    for word in found:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", word):
            raise KeelsonError(f"{name} holds {word[:70]!r}. Give names such as ip_vs, with no options and no .ko.")
    return list(dict.fromkeys(word.replace("-", "_") for word in found))


def _sysctls(value: Any, name: str) -> dict[str, str]:
    """Read a mapping, or lines as in sysctl.conf."""
    value = structure(value, name)
    if isinstance(value, dict):
        pairs = list(value.items())
    else:
        lines = map(text, value if isinstance(value, list) else text(value).splitlines())
        pairs = [line.partition("=")[::2] for line in lines if line and line[0] not in "#;"]
    found: dict[str, str] = {}
    for given, setting in pairs:
        key = text(given)
        if re.match(r"\w+/", key):
            key = key.translate(str.maketrans("./", "/."))
        shown = text(int(setting) if isinstance(setting, bool) else setting)
        if len(key) > 200 or not re.fullmatch(rf"{_NAME_PART}(?:\.{_NAME_PART})+", key, re.ASCII):
            raise KeelsonError(
                f"{name} holds {key[:70]!r}, which is no sysctl. Write it like vm.max_map_count: 262144."
            )
        if isinstance(setting, (dict, list)) or not re.fullmatch(r"[\t -~]{1,1000}", shown):
            raise KeelsonError(f"{name} gives {key} no plain value. Write a number, or one line of text.")
        if found.setdefault(key, " ".join(shown.split())) != " ".join(shown.split()):
            raise KeelsonError(f"{name} gives {key} two values. Keep one.")
    return found


def _proxy(value: Any, name: str) -> dict[str, str]:
    """Read one URL for both schemes, or a mapping with `http` and `https`."""
    if text(value).lower() in ("false", "no", "off", "none"):
        return {}
    if not text(value).startswith("["):  # an IPv6 address
        value = structure(value, name)
    found = {}
    for key, url in (value if isinstance(value, dict) else {"http": value, "https": value}).items():
        scheme = text(key).lower().removesuffix("_proxy")
        if scheme not in ("http", "https") or not isinstance(url, (str, type(None))):
            raise KeelsonError(f"{name} must be a URL, or a mapping of http and https to URLs. See also k3s_no_proxy.")
        if text(url):
            found[f"{scheme.upper()}_PROXY"] = _url(url if "://" in text(url) else f"http://{text(url)}", name)
    return found


def _no_proxy(value: Any, name: str) -> list[str]:
    found = [word.lower() for word in words(value, name)]
    for word in found:
        if not re.fullmatch(r"\*|(\*\.)?[a-z0-9_.:\[\]-]{1,260}(/[0-9]{1,3})?", word):
            raise KeelsonError(f"{name} holds {word[:70]!r}. Give names, .domains, addresses or ranges, and no URL.")
    return found


def _folder(value: Any, name: str) -> str:
    folder = text(value).rstrip("/")
    if not re.fullmatch(r"(/[\w-][\w.-]{0,99}){1,20}", folder, re.ASCII):
        raise KeelsonError(f"{name} is {text(value)[:70]!r}. Write a full path of plain names, such as /opt/bin.")
    return folder


_READERS: dict[str, Callable[[Any, str], Any]] = {
    "firewall": _firewall,
    "firewall_members": _members,
    "firewall_member_ports": _ports,
    "firewall_api_sources": _ranges,
    "selinux": _selinux,
    "selinux_repo": _repo,
    "selinux_package": lambda value, _: text(value),
    "kernel_modules": _modules,
    "sysctls": _sysctls,
    "proxy": _proxy,
    "no_proxy": _no_proxy,
    "bin_dir": _folder,
    "allow_reboot": flag,
    "airgap_dir": lambda value, _: text(value),
    "airgap_images": flag,
}

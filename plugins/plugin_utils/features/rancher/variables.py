# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The role's variables, read one by one so that every problem is reported at once."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

import yaml

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import flag, text

T = TypeVar("T")

# Less `rancher_`. The plan runs before the role's defaults are loaded, so they are here too; a test compares them.
DEFAULTS: dict[str, Any] = {
    "enabled": False,
    "timeout": 900,
    "version": "",
    "features": {},
    "hostname": "",
    "replicas": 3,
    "bootstrap_password": "",
    "chart_repo": "https://releases.rancher.com/server-charts/stable",
    "chart_archive": "",
    "registry": "",
    "values": {},
    "adopt": False,
    "tls_source": "",
    "tls_certificate": "",
    "tls_key": "",
    "private_ca": "",
    "additional_ca": "",
    "no_cacerts": "",
    "acme_email": "",
    "acme_domains": [],
    "cert_manager_version": "",
    "cert_manager_repo": "https://charts.jetstack.io",
    "cert_manager_archive": "",
    "cert_manager_values": {},
    "audit_level": 0,
    "audit_log_path": "",
    "audit_log_maxage": 10,
    "audit_log_maxbackup": 10,
    "audit_log_maxsize": 100,
    "debug": False,
    "trace": False,
    "add_local": True,
    "bind_host": "",
    "http_listen_port": "",
    "https_listen_port": "",
    "external_host": "",
    "external_address": "",
    "import_url": "",
    "import_token": "",
    "import_name": "",
    "import_ca": "",
    "import_validate_certs": True,
}


class Variables:
    """Each reader notes its problem and returns a harmless value. A blank, as from a survey, means the default."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given
        self.problems: list[str] = []

    def raw(self, name: str) -> Any:
        value = self.given.get(f"rancher_{name}")
        return DEFAULTS[name] if value is None or (isinstance(value, str) and not text(value)) else value

    def refuse(self, name: str, rest: str) -> None:
        self.problems.append(f"rancher_{name} {rest}")

    def attempt(self, read: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return read(*arguments)
        except KeelsonError as error:
            self.problems.append(str(error))
            return None

    def text(self, name: str) -> str:
        if isinstance(self.raw(name), (list, dict)):
            self.refuse(name, "is a list or a mapping. Give one piece of text.")
            return ""
        return text(self.raw(name))

    def secret(self, name: str) -> str:
        """Spaces may be part of a password; the line break at the end of a file is not."""
        value = self.raw(name)
        if isinstance(value, str):
            return value.lstrip("\ufeff").rstrip("\r\n")
        self.refuse(name, "is not text: YAML read it as a number, a flag or a list. Put it in quotes.")
        return ""

    def flag(self, name: str) -> bool:
        value = self.attempt(flag, self.raw(name), f"rancher_{name}")
        return bool(DEFAULTS[name]) if value is None else value

    def number(self, name: str, low: int, high: int) -> int:
        given = text(self.raw(name))
        if re.fullmatch(r"-?[0-9]{1,9}", given) and low <= int(given) <= high:
            return int(given)
        self.refuse(name, f"is {given[:40]!r}. Write a whole number from {low} to {high}.")
        return max(low, 1)

    def mapping(self, name: str) -> dict[str, Any]:
        value = self.raw(name)
        try:
            value = yaml.safe_load(value.lstrip("\ufeff")) if isinstance(value, str) else value
        except (yaml.YAMLError, ValueError, RecursionError):
            value = None
        if isinstance(value, dict):
            return value
        self.refuse(name, "is neither a mapping nor the YAML text of one. Write it like a chart's values.yaml.")
        return {}

    def url(self, name: str, *schemes: str) -> str:
        given = self.text(name).rstrip("/")
        try:
            parts = urlsplit(given if "://" in given else f"https://{given}")
            plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
        except ValueError:
            plain = False
        if "@" in given or "?" in given:
            self.refuse(name, "holds a user name or a query, which could be a secret. Give the plain URL.")
        elif not plain or parts.scheme not in schemes or not re.fullmatch(r"[!-~]+", given):
            self.refuse(name, f"is {given[:80]!r}. Write a URL that starts with {' or '.join(schemes)}.")
        else:
            return parts.geturl()
        return ""

    def misspelt(self) -> list[str]:
        """Only near misses, since users have `rancher_` variables of their own."""
        found = []
        for name in (each.removeprefix("rancher_") for each in self.given):
            if name not in DEFAULTS and (close := difflib.get_close_matches(name, DEFAULTS, 1, 0.8)):
                found.append(f"rancher_{name} is not a variable of the role. Did you mean rancher_{close[0]}?")
        return found

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Upgrades a rancher-webhook that is too old to run on Kubernetes 1.22."""

from __future__ import annotations

from ..errors import KeelsonError
from ..kube.client import DEPLOYMENT
from ..kube.objects import Object
from ..kube.sync import Session
from .kinds import SYSTEM
from .semver import SemVer

NAME = "rancher-webhook"
_FIRST_GOOD = SemVer.exact("0.2.2-alpha1", NAME, "")


def new_tag(text: str) -> str:
    """Return the image's tag from the chart's version, 104.0.1+up0.5.1, or from the webhook's own."""
    own = text.strip().partition("+up")[2] or text.strip()
    version = SemVer.read(own)
    if not version or "+" in own or own.count(".") < 2:
        raise KeelsonError(f"webhook_version is {text[:60]!r}. Write it like 104.0.1+up0.5.1, or v0.5.1.")
    if version < _FIRST_GOOD:
        raise KeelsonError(f"webhook_version is {text!r}, which is itself too old. Give v{_FIRST_GOOD} or later.")
    return f"v{version}"


def bumped(image: str, tag: str) -> str:
    """Return the image with the new tag. Its digest is dropped, since that would pin the old image."""
    repository, _, current = image.partition("@")[0].rpartition(":")
    version = SemVer.read(current) if repository else None
    return f"{repository}:{tag}" if version and version < _FIRST_GOOD else image


def bump(session: Session, tag: str) -> None:
    def change(deployment: Object) -> None:
        for container in deployment["spec"]["template"]["spec"]["containers"]:
            if container["name"] == NAME:
                container["image"] = bumped(container["image"], tag)

    # Hidden, because the diff would show the whole list of containers with their environment.
    session.edit(DEPLOYMENT, NAME, SYSTEM, change, f"bumped to {tag}", secret=True)

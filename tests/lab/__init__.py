"""Hosts with their own address, disk and systemd, on one Linux machine. See docs/testing.md."""

from .base import LabError
from .host import Host
from .lab import Lab
from .machine import unavailable

__all__ = ["Host", "Lab", "LabError", "unavailable"]

"""Tests against real Kubernetes programs on loopback. They need no root; `-k 1.34` picks one version."""

import contextlib

import pytest

from tests.api.server import NEWEST, OLDEST, Cluster


@pytest.fixture(scope="session", params=[OLDEST, NEWEST])
def cluster(request, tmp_path_factory):
    """A server.Cluster that all tests share, so each test clears away what it made."""
    with contextlib.ExitStack() as stack:
        yield Cluster(request.param, tmp_path_factory.mktemp("cluster"), stack)

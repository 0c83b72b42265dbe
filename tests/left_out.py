"""For a test whose feature the k3s release at hand does not have."""

import pytest

PREFIX = "Not on this release"


def left_out(reason):
    """End the test as skipped. Unlike a skip for a missing part, this one is allowed in CI, and still named."""
    pytest.skip(f"{PREFIX}: {reason}")

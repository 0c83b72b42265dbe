import itertools

import pytest

from tests.unit.host.trees import Tree


@pytest.fixture
def tree(tmp_path):
    """`tree("rhel9")` is a fresh host of that system."""
    numbers = itertools.count()
    return lambda name="debian": Tree(tmp_path / f"host-{next(numbers)}", name)

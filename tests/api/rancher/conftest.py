import pytest

from tests.api.rancher.world import clear


@pytest.fixture
def api(cluster):
    """The test's own client, on a cluster that knows nothing of Rancher."""
    yield cluster.client
    clear(cluster.client)

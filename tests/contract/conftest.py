"""What the collection assumes of k3s. The same tests run on the stand-in and on any real release.

Each module is one cluster's life, so its tests run in order, and those after a failure are not attempted.
"""

import pytest

from tests.contract.harness import Node

_broken = {}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        _broken.setdefault(item.path, item.name)
    return report


def pytest_runtest_setup(item):
    if item.path in _broken:
        pytest.fail(f"The cluster is in an unknown state since {_broken[item.path]} failed.", pytrace=False)


@pytest.fixture(scope="module")
def nodes(request, module_lab_up, release):
    """The hosts that the module names in HOSTS, each with the k3s program and nothing else."""
    lab = module_lab_up(*request.module.HOSTS)
    return [Node(lab, name, release) for name in request.module.HOSTS]


@pytest.fixture(scope="session")
def minor(release):
    return int(release.version.split(".")[1])

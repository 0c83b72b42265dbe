"""The `lab` marker, the rule that CI skips nothing for a missing part, and the lab's fixtures."""

import contextlib

import pytest

from tests import left_out
from tests.lab import Lab, unavailable
from tests.lab.base import IN_CI
from tests.lab.release import release as find_release


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    reason = unavailable()
    for item in items:
        if "lab_up" in getattr(item, "fixturenames", ()) or "module_lab_up" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.lab)
        if reason and item.get_closest_marker("lab"):
            item.add_marker(pytest.mark.skip(reason=reason))


def _fail_if_skipped(report):
    if IN_CI and report.skipped and not hasattr(report, "wasxfail") and left_out.PREFIX not in report.longrepr[-1]:
        report.outcome = "failed"
        report.longrepr = f"With CI=true nothing may be skipped. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


def _lab_up():
    with contextlib.ExitStack() as stack:
        yield lambda *names: stack.enter_context(Lab.up(names))


@pytest.fixture
def lab_up():
    """`lab_up("server-1", "agent-1")` returns a Lab that is removed after the test."""
    yield from _lab_up()


@pytest.fixture(scope="module")
def module_lab_up():
    """The same, for a lab that a module's tests share."""
    yield from _lab_up()


@pytest.fixture(scope="session")
def release():
    """The release that K3S_RELEASE names."""
    return find_release()

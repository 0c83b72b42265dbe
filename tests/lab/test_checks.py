"""The checks themselves can fail."""

import shutil

import pytest

from tests.lab import checks
from tests.lab.base import CHECKOUT
from tests.lab.poller import Outage, overlaps

SAMPLE = """
import pytest
from tests.left_out import left_out
def test_good(): pass
def test_bad(): assert False
@pytest.mark.skip(reason="no widget")
def test_skipped(): pass
def test_left_out(): left_out("no gadget")
"""


@pytest.mark.parametrize(("ci", "last_line"), [("", "1 passed, 1 failed"), ("true", "1 passed, 3 failed")])
def test_skips_are_named_and_fail_in_ci(tmp_path, monkeypatch, ci, last_line):
    shutil.copy(CHECKOUT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('no_such_module')\n")
    monkeypatch.setitem(checks.ENVIRONMENT, "CI", ci)
    monkeypatch.setitem(checks.ENVIRONMENT, "PYTHONPATH", str(CHECKOUT))
    summary = checks.summary([checks.run_pytest(str(tmp_path), "--continue-on-collection-errors")])
    assert summary.splitlines()[-1] == last_line
    assert ("no widget" in summary) == (not ci)
    assert "no gadget" in summary


@pytest.mark.parametrize(
    ("second", "overlapping"),
    [
        (Outage("b", "refused", 21, 30, port_closed=True), False),
        (Outage("b", "refused", 19, 20, port_closed=True), True),
        (Outage("b", "HTTP 500", 11, 14), False),
        (Outage("b", "HTTP 500", 11, 25), True),
        (Outage("b", "HTTP 500", 11), True),
    ],
)
def test_only_an_election_may_overlap_a_restart(second, overlapping):
    assert bool(overlaps([Outage("a", "refused", 10, 20, port_closed=True), second])) == overlapping

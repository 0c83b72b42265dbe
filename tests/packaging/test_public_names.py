"""Playbooks that were written against a release keep working."""

import pytest

from tests.docs import sources
from tests.packaging import public_names


def test_every_released_name_is_kept():
    assert sorted(public_names.released() - public_names.current()) == []


@pytest.mark.parametrize(
    ("change", "missed"),
    [
        (lambda spec: spec["options"].pop("cert_path"), "option cert_path is"),
        (lambda spec: spec["options"]["hostname"].update(default="other"), "option hostname defaults to"),
        (lambda spec: spec["options"].update(new={"required": True}), "requires []"),
        (lambda spec: spec["returns"]["certificates"]["contains"].pop("days_left"), "returns certificates.days_left"),
    ],
)
def test_a_break_is_noticed(monkeypatch, change, missed):
    read = sources.module

    def changed(name):
        spec = read(name)
        if name == "node_cert_check":
            change(spec)
        return spec

    monkeypatch.setattr(sources, "module", changed)
    gone = public_names.released() - public_names.current()
    assert any(line.startswith(f"module node_cert_check {missed}") for line in gone)

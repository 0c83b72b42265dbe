"""The files that add-ons keep on a node, and the survey's account of them."""

import itertools

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils import files
from ansible_collections.keelson.k3s.plugins.module_utils.node import notes
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.shared import owned, survey, undo

OURS = {"content": "ours", "mode": 0o600}


@pytest.fixture(autouse=True)
def note_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(notes, "CONFIG_DIR", str(tmp_path))


@pytest.fixture
def killed(monkeypatch):
    """Whether `work` was cut short, when only so many writes and removals may happen."""

    def run(work, allowed):
        count = itertools.count()

        def mortal(real):
            def call(*arguments):
                if next(count) == allowed:
                    raise InterruptedError
                real(*arguments)

            return call

        with monkeypatch.context() as patch:
            for module, name in itertools.product((owned, notes), ("write_file", "remove_file")):
                patch.setattr(module, name, mortal(getattr(files, name)))
            try:
                work()
            except InterruptedError:
                return True
        return False

    return run


@pytest.mark.parametrize(("coming", "going"), [(n, 9) for n in range(5)] + [(9, n) for n in range(4)])
def test_anothers_file_survives_a_run_killed_at_any_point(tmp_path, killed, coming, going):
    shared, own = tmp_path / "registries.yaml", tmp_path / "ca.crt"
    shared.write_text("theirs")

    def put():
        owned.put("registries", {str(shared): OURS, str(own): OURS}, shared=str(shared))

    assert killed(put, coming) == (coming < 9)
    put()
    assert shared.read_text() == own.read_text() == "ours"
    assert killed(undo.undo, going) == (going < 9)
    undo.undo()
    assert (shared.read_text(), own.exists(), owned.groups()) == ("theirs", False, {})


def test_the_survey_has_digests_and_reports_a_damaged_note(tmp_path):
    path = f"{tmp_path}/a"
    owned.put("hardening", {path: OURS})
    assert survey.collect("/nowhere", {})["files"] == {path: {"sha256": owned.digest("ours"), "mode": 0o600}}
    (tmp_path / "keelson-contents.json").write_text("{")
    assert "keelson-contents.json is damaged" in survey.collect("/nowhere", {})["error"]

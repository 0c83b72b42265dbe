"""Configurations whose outcome was recorded on real k3s servers; cases.json says how."""

import json
from pathlib import Path

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.config import document
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.evaluate import evaluate
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.host import Host
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.layers import merge
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.sources import read_sources
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]
ROWS = [
    pytest.param(case["config"], version, outcome, id=f"{case['name']}-{version}")
    for case in CASES
    for version, outcome in case["versions"].items()
]


@pytest.mark.parametrize("form", [yaml.safe_load, str], ids=["mapping", "text"])
@pytest.mark.parametrize(("text", "version", "outcome"), ROWS)
def test_recorded_case(text, version, outcome, form):
    context = {"role": "server", "version": Version.parse(version), "host": Host("node1", ("198.18.0.11",))}
    config, problems = merge([form(text)])
    found = evaluate(config, **context)
    assert not problems
    assert found.valid == (outcome["expect"] == "accept"), found.problems
    if found.valid:
        assert {key: found.effective[key] for key in outcome["effective"]} == outcome["effective"]
        assert found.config.get("write-kubeconfig-mode") == outcome.get("written_mode")
        again = evaluate(found.config, **context)
        assert (again.config, again.effective) == (found.config, found.effective)
        assert read_sources({"text": document.render(found.config)}) == found.config

"""The controller sends each call with a module that can run it."""

import importlib

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node import commands
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.host import survey as host_survey
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import lifecycle
from ansible_collections.keelson.k3s.plugins.module_utils.node.serve import name_of
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.calls import call

from tests.lab.base import CHECKOUT


@pytest.mark.parametrize("name", sorted(path.stem for path in CHECKOUT.glob("plugins/modules/sent_to_nodes/*.py")))
def test_a_call_goes_with_the_module_that_serves_its_file(name, monkeypatch):
    module = importlib.import_module(f"ansible_collections.keelson.k3s.plugins.modules.sent_to_nodes.{name}")
    served = []
    monkeypatch.setattr(module, "serve", lambda _, *files: served.extend(files))
    module.main()
    assert served and len({name_of(file.__name__) for file in served}) == len(served)
    for file in served:
        own = (each for each in vars(file).values() if getattr(each, "__module__", None) == file.__name__)
        assert call(next(filter(callable, own))).module == name


@pytest.mark.parametrize("function", [commands.run, host_survey.collect])
def test_a_function_that_no_module_serves_is_refused_at_once(function):
    with pytest.raises(TypeError, match="cannot be sent"):
        call(function)


def test_a_call_names_its_function_and_module_and_shows_no_argument():
    made = call(lifecycle.drain, profile={"token": "s3cret"}, name="a1")
    assert (made.module, made.function, made.arguments["name"]) == ("_node_lifecycle", "lifecycle.drain", "a1")
    assert "s3cret" not in repr(made)

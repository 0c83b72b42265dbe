"""The roles' argument specs follow the table of variables, refuse nothing that the plan takes, and show no secret."""

import json
import re
import subprocess

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import FORMS, TABLE

from tests.docs import node_module, roles, sources
from tests.lab.base import CHECKOUT, TOOLS

SECRET = "s3cret-of-the-role"


def test_the_specs_and_defaults_are_current():
    """If not, run python -m tests.docs.reference."""
    assert [path for path, text in roles.files().items() if path.read_text() != text] == []
    assert node_module.PATH.read_text() == node_module.text()


@pytest.mark.parametrize("variable", TABLE.values(), ids=list(TABLE))
def test_an_entry_of_the_table_is_whole(variable):
    assert variable.form in FORMS and variable.scope in roles.SCOPES and variable.secret in (None, "whole", "parts")
    assert set(variable.read_by) <= {*sources.ROLES, *(path.stem for path in CHECKOUT.glob("playbooks/*.yml"))}
    example = variable.example
    shape = {"mapping": dict, "list": list, "names": list, "hosts": list, "flag": bool, "number": int}
    assert isinstance(example, shape.get(variable.form, object))
    for mapping in (each for each in (example if isinstance(example, list) else [example]) if isinstance(each, dict)):
        assert set(mapping) <= set(roles.keys(variable) or mapping)


def test_the_code_takes_no_variable_by_a_name_that_the_table_lacks():
    code = "".join(path.read_text() for path in CHECKOUT.glob("plugins/**/*.py"))
    taken = set(re.findall(r'(?:variables|given|shared)(?:\.get\(|\[|, )"(k3s_\w+)"', code))
    assert "k3s_roll_by" in taken
    assert taken - set(TABLE) == set()


def test_ansible_doc_shows_a_variables_form_with_its_keys_and_an_example():
    argv = [TOOLS / "ansible-doc", "-t", "role", "keelson.k3s.k3s_server"]
    done = subprocess.run(argv, cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    shown = re.sub(r"[`']", "", " ".join(done.stdout.split()))
    assert "A mapping with the keys timeout, grace_period, skip_selector, local_data." in shown
    assert "Example: k3s_drain_options: {timeout: 20m," in shown


def test_every_role_has_a_spec_but_the_one_that_site_runs():
    assert {path.name for path in CHECKOUT.glob("roles/*")} - set(sources.ROLES) == {"k3s_common"}


@pytest.mark.parametrize("role", sources.ROLES)
def test_no_option_has_a_check_whose_error_would_quote_its_value(role):
    options = sources.role(role)["options"]
    assert [name for name, each in options.items() if each["type"] not in ("raw", "str") or "choices" in each] == []


def test_validation_takes_any_form_of_value_and_prints_none(tmp_path):
    forms = ["{{ secret }}", [{"token": "{{ secret }}"}], ""]
    used = [
        {"role": f"keelson.k3s.{role}", **dict.fromkeys(sources.role(role)["options"], value)}
        for role in sources.ROLES
        for value in forms
    ]
    play = {"hosts": "localhost", "gather_facts": False, "vars": {"secret": SECRET}, "roles": used}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    # Validation is tagged `always`, so with a tag that nothing has, it alone runs.
    argv = [TOOLS / "ansible-playbook", "-vvv", "--check", "--tags", "none", "-i", ",", tmp_path / "play.yml"]
    done = subprocess.run(argv, cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    assert done.stdout.count("The arg spec validation passed") == len(used)
    assert SECRET not in done.stdout + done.stderr

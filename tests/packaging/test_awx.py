"""awx/configure.yml through awx.awx's own modules, and what it sends held against the code that must read it."""

import contextlib
import json
import re
from pathlib import Path

import jinja2
import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.identity import wanted
from ansible_collections.keelson.k3s.plugins.module_utils.identity.values import checked
from ansible_collections.keelson.k3s.plugins.module_utils.parse import flag, names, text
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.certs.window import DAY, duration
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.host.options import words
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher import settings as rancher
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.settings import Settings
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import read_by
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import location
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.selection import Destinations, Selection
from dateutil.rrule import rrulestr

from tests.lab.base import CHECKOUT, TOOLS, run
from tests.packaging import tools
from tests.packaging.fake_awx import FakeAwx
from tests.packaging.playbooks import PLAYBOOKS
from tests.unit.identity.samples import AZURE, PASSWORD

DEFINITION = CHECKOUT / "awx/execution-environment.yml"


def place(value, name):
    return str(location.Location.parse(value, name, ["vault"]))


# For each question with a text answer: the code that reads it, an answer as people type it, and its meaning.
TEXTS = {
    "k3s_rejoin": (lambda value, _: Settings.read({"k3s_rejoin": value}, "server").rejoin, "a, b", ["a", "b"]),
    "k3s_delete_data": (lambda value, _: names(value), "shop,\r\nshop/db\r\n", ["shop", "shop/db"]),
    "k3s_remove": (lambda value, _: names(value), "a,b ", ["a", "b"]),
    "k3s_version": (lambda value, _: text(value), " stable", "stable"),
    "k3s_airgap_dir": (lambda value, _: text(value), "/srv/k3s ", "/srv/k3s"),
    "k3s_airgap_architectures": (words, "amd64, arm64", ["amd64", "arm64"]),
    "k3s_export_path": (lambda value, _: text(value), "/srv/k3s.yml ", "/srv/k3s.yml"),
    "k3s_diagnose_path": (lambda value, _: text(value), "/srv/support ", "/srv/support"),
    "k3s_backup_to": (place, "vault:/srv/backups/", "vault:/srv/backups"),
    "k3s_backup_keep": (lambda value, _: location.keep_count(value), "7", 7),
    "k3s_restore_from": (place, "s3://bucket/k3s ", "s3://bucket/k3s"),
    "k3s_restore_volumes": (
        lambda value, name: Selection.read(value, name).named,
        "shop, wiki/db ",
        ("shop", "wiki/db"),
    ),
    "k3s_volumes_to": (lambda value, _: Destinations.read(value, ["b"]).of("a"), "a=b ", "b"),
    "node_certs_renew_before": (duration, "30d", 30 * DAY),
    "node_certs_fail_below": (duration, "30d", 30 * DAY),
}


@pytest.fixture(scope="module")
def awx(tmp_path_factory):
    """A task whose arguments do not fit its module's spec fails here."""
    with contextlib.closing(FakeAwx()) as awx:
        for kind, name in {"organizations": "Default", "inventories": "edge", "credentials": "ssh"}.items():
            awx.add(kind, name=name)
        given = {"awx_repository": "https://git.example.org/k3s.git", "awx_image": "registry.example.org/k3s-ee:1"}
        given.update(awx_inventory="edge", awx_credentials=["ssh"], awx_backup_to="vault:/srv", awx_backup_keep=14)
        argv = [TOOLS / "ansible-playbook", CHECKOUT / "awx/configure.yml", "--extra-vars", json.dumps(given)]
        env = {"CONTROLLER_HOST": awx.url, "CONTROLLER_OAUTH_TOKEN": "hunter2", "no_proxy": "127.0.0.1"}
        env["ANSIBLE_PIPELINING"] = "true"
        tools.as_stranger(argv, tmp_path_factory.mktemp("awx"), tools.awx_collections(), env)
        return awx


@pytest.fixture(scope="module")
def questions(awx):
    """Each question, with its template's playbook."""
    return [
        (template["playbook"], question)
        for template in awx.things["job_templates"]
        if template["survey_enabled"]
        for question in awx.surveys[template["id"]]["spec"]
    ]


def variables_read_by(playbook):
    """The playbook's own, and those that every survey reads."""
    return read_by(Path(playbook).stem.replace("certs", "node_certs"), "k3s_server", "k3s_agent")


def injected(awx, name, **inputs):
    """As AWX does it, a field that was left out is blank."""
    (kind,) = (each for each in awx.things["credential_types"] if each["name"] == name)
    fields = {field["id"]: inputs.pop(field["id"], field.get("default", "")) for field in kind["inputs"]["fields"]}
    assert inputs == {}
    template = jinja2.Template(json.dumps(kind["injectors"]["extra_vars"]), undefined=jinja2.StrictUndefined)
    return json.loads(template.render(fields))


def test_each_playbook_has_a_job_template(awx):
    templates = {each["name"]: each for each in awx.things["job_templates"]}
    assert sorted(templates) == [f"k3s: {path.stem}" for path in PLAYBOOKS]
    for name, template in templates.items():
        assert (CHECKOUT / template["playbook"]).is_file()
        assert template["playbook"].endswith(f"/{name.removeprefix('k3s: ')}.yml")
        assert (template["job_slice_count"], template.get("allow_simultaneous", False)) == (1, False)


def test_each_template_that_runs_on_the_nodes_takes_a_limit(awx):
    for template in awx.things["job_templates"]:
        plays = yaml.safe_load((CHECKOUT / template["playbook"]).read_text())
        on_nodes = any(play.get("hosts", "localhost") != "localhost" for play in plays)
        assert template["ask_limit_on_launch"] == on_nodes, template["name"]


def test_each_question_sets_a_variable_that_its_playbook_reads(questions):
    unread = [
        (book, asked["variable"]) for book, asked in questions if asked["variable"] not in variables_read_by(book)
    ]
    assert questions
    assert unread == []


def test_each_answer_works_as_a_string(questions):
    for _, question in questions:
        name, default = question["variable"], question.get("default", "")
        assert isinstance(default, str)
        if question["type"] == "multiplechoice":
            assert [flag(choice, name) for choice in question["choices"]] == [False, True]
            assert default in question["choices"]
        else:
            read, answer, meaning = TEXTS[name]
            assert read(answer, name) == meaning
            if default or not question["required"]:
                assert read(default, name) != meaning


def test_no_default_opts_in_to_anything(questions):
    assert {question["variable"] for _, question in questions if question.get("default") == "true"} == {"k3s_drain"}


@pytest.mark.parametrize(
    ("playbook", "answers"),
    [
        ("certs", {"node_certs_renew": "false", "node_certs_fail_below": "30d"}),
        ("backup", {"k3s_backup_to": "vault:/srv", "k3s_backup_keep": "14"}),
    ],
)
def test_a_schedule_is_daily_and_answers_its_templates_survey(awx, playbook, answers):
    (template,) = (each for each in awx.things["job_templates"] if each["playbook"] == f"playbooks/{playbook}.yml")
    (schedule,) = (each for each in awx.things["schedules"] if each["unified_job_template"] == template["id"])
    first, second = rrulestr(schedule["rrule"])[:2]
    assert (second - first).days == 1
    assert schedule["extra_data"] == answers
    # AWX refuses a schedule's variables unless the survey asks for them.
    assert set(answers) <= {question["variable"] for question in awx.surveys[template["id"]]["spec"]}


@pytest.mark.parametrize(
    ("kind", "field", "playbook"), [("k3s token", "token", "site"), ("k3s backup passphrase", "passphrase", "restore")]
)
def test_a_single_secret_reaches_its_playbook(awx, kind, field, playbook):
    ((variable, value),) = injected(awx, kind, **{field: "hunter2"}).items()
    assert value == "hunter2"
    assert variable in variables_read_by(f"playbooks/{playbook}.yml")


def test_the_azure_credential_is_all_that_mic_needs(awx):
    settings = {"azure": injected(awx, "k3s Azure", **AZURE)["mic_identity_azure"]}
    assert checked(wanted.read, settings, "mic_identity_", wanted.KEYS).credentials.secret["ClientSecret"] == PASSWORD


def test_the_rancher_credential_serves_an_install_or_an_import(awx):
    install = {"rancher_version": "2.14.4", "rancher_hostname": "rancher.example.org"}
    read = rancher.RancherSettings.read(
        {**install, **injected(awx, "k3s Rancher", bootstrap_password="hunter2hunter2")}
    )
    assert (read.problems, type(read.goal)) == ([], rancher.Install)
    register = {"rancher_import_url": "https://rancher.example.org", "rancher_import_name": "edge"}
    read = rancher.RancherSettings.read(
        {**register, **injected(awx, "k3s Rancher", import_token="token-abcde:hunter2")}
    )
    assert (read.problems, type(read.goal)) == ([], rancher.Import)


def test_awx_hides_every_secret_field(awx):
    fields = [field for kind in awx.things["credential_types"] for field in kind["inputs"]["fields"]]
    hidden = {field["id"] for field in fields if field.get("secret")}
    assert hidden == {field["id"] for field in fields if re.search("token|secret|pass", field["id"])}


def test_the_execution_environment_has_what_the_tests_ran_with(tmp_path):
    run([TOOLS / "ansible-builder", "create", "--file", DEFINITION, "--context", tmp_path], cwd=tmp_path)
    packages = (tmp_path / "_build/requirements.txt").read_text().split()
    assert set(packages) == set((CHECKOUT / "requirements.txt").read_text().split())
    (recipe,) = tmp_path.glob("*erfile")  # Containerfile, or Dockerfile where there is no podman
    pins = re.findall(r"ansible-\w+==[\d.]+", recipe.read_text())
    assert pins
    assert set(pins) <= set((CHECKOUT / "requirements-dev.txt").read_text().split())

"""k3s_registries, from what people type to the files on a node."""

import json

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.registries import options as registries
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.registries.options import DEFAULT_PATH

from tests import pki
from tests.unit.plan.world import refused, steps, waves

CA = pki.issue("ca")
CLIENT = pki.issue("client", CA)


def login(password="hunter2", **more):
    return {"configs": {"r.example": {"auth": {"username": "puller", "password": password}, **more}}}


def tls(**files):
    return {"configs": {"r.example:5000": {"tls": files}}}


def diffs(plan):
    return json.dumps([step.diff for node in plan.cluster.nodes for step in node.steps])


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        (None, {}),
        (" ", {}),
        ({"mirrors": None, "configs": {}}, {}),
        ({"mirrors": {"*": None}}, {"mirrors": {"*": {}}}),
        (
            {"Mirrors": {"https://Docker.io/": {"Endpoint": "a.example:5000, http://[2001:db8::1]/v2"}}},
            {"mirrors": {"docker.io": {"endpoint": ["a.example:5000", "http://[2001:db8::1]/v2"]}}},
        ),
        ("\ufeffconfigs:\r\n  r.example:\r\n    auth: {username: puller, password: 0123}\r\n", login("0123")),
        ({"configs": {"https://r.example:5000/v2": None}}, {"configs": {"r.example:5000": {}}}),
        (login(" hunter2 \r\n"), login(" hunter2 ")),
        (tls(insecureSkipVerify="yes"), tls(insecure_skip_verify=True)),
    ],
)
def test_values_as_people_type_them(given, clean):
    assert registries.parse(given) == clean


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("configs: [hunter2", "not valid YAML at line"),
        ("a: hunter2\n---\nb: 1", "several YAML documents"),
        ("[" * 200, "past the limit of 100 levels"),
        (["hunter2"], "must be a mapping"),
        ({"mirror": {}}, "Did you mean mirrors"),
        ({"mirrors": {"a": None, "A": None}}, "gives a twice"),
        ({"mirrors": {"ops:hunter2@a.example/path": None}}, "has the registry 'a.example/path'"),
        ({"mirrors": {"a:70000": None}}, "Write a host"),
        ({"mirrors": {"a": {"endpoint": ["https://ops:hunter2@b"]}}}, "Move it to configs"),
        ({"mirrors": {"a": {"endpoint": ["ftp://b"]}}}, "Write a URL"),
        ({"mirrors": {"a": {"endpoint": ["https://[b"]}}}, "Write a URL"),
        ({"mirrors": {"a": {"rewrite": {"^a": 1}}}}, "Quote it"),
        ({"configs": {"a": {"auth": {"hunter2": None}}}}, "a key that is unknown"),
        ({"configs": {"a": {"auth": {"auth": "hunter2"}}}}, "not USER:PASSWORD in base64"),
        ({"configs": {"a": {"insecure_skip_verify": True}}}, "insecure_skip_verify, which belongs under tls"),
        ({"configs": {"a": {"password": "hunter2"}}}, "password, which belongs under auth"),
        (login(""), "needs both username and password"),
        (login(123), "Quote it"),
        (tls(cert_file="/a"), "both cert_file and key_file"),
    ],
)
def test_bad_values_are_named_without_their_secrets(given, words):
    with pytest.raises(KeelsonError, match=words) as error:
        registries.parse(given)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("pattern", ["^team/(.*)", r"(?<n>\pL+)\z", r"\(", "[[:alpha:](]", "[]()]", r"\Q(\E", "a]"])
def test_a_pattern_that_go_takes_is_taken(pattern):
    assert registries.broken_patterns({"mirrors": {"a": {"rewrite": {pattern: "b"}}}}) == []


@pytest.mark.parametrize("pattern", ["^team/(.*", "^[a-z/(.*)", "a)("])
def test_a_pattern_that_is_broken_is_refused(site, pattern):
    world = site(1, k3s_registries={"mirrors": {"a": {"rewrite": {pattern: "b"}}}})
    assert "brackets do not match" in refused(world.plan(), "registry-rewrite")


@pytest.mark.parametrize("password", ["no", "1e3", "0o17", 'a"b\\c', "é #: {x}", "line\nbreak\t\x7f"])
def test_any_password_is_written_as_quoted_text(password):
    text = registries.render(login(password))
    assert yaml.safe_load(text) == login(password)
    assert '"password": "' in text


def test_a_change_rolls_only_the_nodes_that_it_concerns_and_shows_no_secret(site):
    site = site(1, 2, k3s_registries=login()).run()
    file = site.file("a1", DEFAULT_PATH)
    assert (yaml.safe_load(file.read_text()), file.stat().st_mode & 0o777) == (login(), 0o600)
    assert (steps(site.plan()), waves(site.plan())) == ({}, [])
    plan = site.set("a2", k3s_registries=login("hunter3")).plan()
    assert (steps(plan), waves(plan)) == ({"a2": ["registries"]}, ["restart a2"])
    assert "(hidden, new)" in diffs(plan) and "hunter" not in diffs(plan)
    assert "hunter3" in plan.all_secrets()


@pytest.mark.parametrize(
    ("text", "restarts"),
    [
        ("configs: {r.example: {auth: {password: hunter2, username: puller}}}\nmirrors:\n", False),
        ("configs: {R.example: {auth: {password: hunter2, username: puller}}}\n", True),
        ("configs: [hunter2", True),
    ],
)
def test_anothers_file_costs_a_restart_only_if_it_means_something_else_and_is_put_back(site, text, restarts):
    site = site(1).run()
    file = site.file("s1", DEFAULT_PATH)
    file.parent.mkdir(parents=True)
    file.write_text(text)
    plan = site.set(k3s_registries=login()).plan()
    assert [step.restart for step in plan.cluster.servers[0].steps] == [restarts]
    assert "hunter2" not in diffs(plan)
    assert waves(site.run().set(k3s_registries={}).plan()) == ["restart s1"]
    assert steps(site.run().plan()) == {}
    assert ([path.name for path in file.parent.iterdir()], file.read_text()) == (["registries.yaml"], text)


def test_tls_files_come_from_the_controller_from_text_or_from_the_node(site, tmp_path):
    certificate, _ = CLIENT.write(tmp_path / "client")
    key = CLIENT.key_pem.decode().replace("\n", " \r\n")
    site = site(1, k3s_registries=tls(ca_file="/etc/own.crt", cert_file=certificate, key_file=key))
    site.on_node = ["/etc/own.crt"]
    assert "PRIVATE KEY" not in diffs(site.plan())
    written = yaml.safe_load(site.run().file("s1", DEFAULT_PATH).read_text())["configs"]["r.example:5000"]["tls"]
    assert written["ca_file"] == "/etc/own.crt"
    assert [site.file("s1", written[each]).read_bytes() for each in ("cert_file", "key_file")] == [
        CLIENT.pem,
        CLIENT.key_pem,
    ]
    pki.issue("renewed", CA).write(tmp_path / "client")
    assert "key_file is not the key of cert_file" in refused(site.plan(), "registries")
    site.set(k3s_registries=tls(cert_file=certificate, key_file=f"{tmp_path}/client.key"))
    assert waves(site.plan()) == ["restart s1"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("absent.crt", "names 'absent.crt', which is not on the controller"),
        ("-----BEGIN CERTIFICATE-----\nhunter2", "is not a PEM certificate"),
        (CLIENT.key_pem.decode(), "is not a PEM certificate"),
    ],
    ids=["absent", "cut", "a key"],
)
def test_a_ca_that_would_stop_every_pull_is_refused(site, given, words):
    assert words in refused(site(1, k3s_registries=tls(ca_file=given)).plan(), "registries")


def test_a_file_that_k3s_would_not_read_is_refused(site):
    site = site(1).run().set(k3s_registries=login())
    site["s1"]["sources"]["drop_ins"] = {"/etc/rancher/k3s/config.yaml.d/a.yaml": "private-registry: /other.yaml\n"}
    assert "makes k3s read /other.yaml" in refused(site.plan(), "registries")

"""What the plan shows of a manifest or a chart that changes."""

import base64
import difflib
import json

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.manifests import changes, objects
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.manifests.vaulted import private_texts

from tests.unit.features.test_manifests import entry, thing
from tests.unit.plan.world import steps

CHART = {"name": "shop", "repo": "https://charts.example", "version": "1.0.0"}


def lines(diff):
    compared = difflib.ndiff(diff["before"].splitlines(), diff["after"].splitlines())
    return [" ".join(line.split()) for line in compared if line[0] in "+-"]


def diffs(plan):
    return [step.diff for node in plan.cluster.nodes for step in node.steps if step.diff]


def web(replicas, image="web:1"):
    containers = [{"name": "log", "image": "log:1"}, {"name": "web", "image": image, "args": ["-v"]}]
    return thing("web", "Deployment", spec={"replicas": replicas, "template": {"spec": {"containers": containers}}})


def test_a_changed_object_shows_its_fields_once_for_all_servers(site):
    site = site(3, k3s_manifests=[entry("shop", web(1), thing("same"))]).run()
    plan = site.set(k3s_manifests=[entry("shop", web(0, "web:2"), thing("same"))]).plan()
    assert steps(plan)["s3"][0] == "change Deployment web"
    [diff] = diffs(plan)
    assert lines(diff) == ["- replicas: 1", "+ replicas: 0", "- image: web:1", "+ image: web:2"]
    assert "# Deployment web\n" in diff["before"] and "name: web" in diff["before"] and "log" not in diff["before"]


def test_a_chart_shows_its_version_and_values(site):
    site = site(1, k3s_helm_charts=[{**CHART, "values": {"replicas": 1, "old": True, "db": {"password": "one"}}}]).run()
    values = "replicas: 2\ndb: {password: two}\ngreeting: welcome\n"
    plan = site.set(k3s_helm_charts=[{**CHART, "version": "1.1.0", "values": values}]).plan()
    assert steps(plan)["s1"][0] == "change chart shop"
    assert sorted(lines(*diffs(plan))) == [
        *("+ greeting: welcome", "+ password: (hidden, changed)", "+ replicas: 2", "+ version: 1.1.0"),
        *("- old: true", "- password: (hidden)", "- replicas: 1", "- version: 1.0.0"),
    ]


def test_a_new_server_or_a_comment_changes_no_object(site):
    site = site(3, k3s_manifests=[{"name": "a", "content": json.dumps(thing("a"))}]).run()
    site.file("s2", "/var/lib/rancher/k3s/server/manifests/keelson-a.yaml").unlink()
    assert steps(site.plan())["s2"][0] == "update the manifests' files"
    site.set(k3s_manifests=[{"name": "a", "content": f"# a note\n{json.dumps(thing('a'))}"}])
    assert steps(site.plan())["s1"][0] == "update the manifests' files"


def holding(word):
    """Each value holds the word as a secret."""
    encoded = base64.b64encode(word.encode()).decode()
    return [
        {"kind": "Secret", "stringData": {"name": word}},
        {"kind": "Secret", "data": {"a": encoded}},
        {"extraObjects": [{"kind": "Secret", "stringData": {"a": word}}]},
        {"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": word}}},
        *({key: word} for key in ("adminPassword", "api_key", "APIKEY", "key", "pin", "sentryDsn", "clientSecret")),
        {"auth": {"users": [{"alice": word}]}},
        {"env": [{"name": "DB_PASS", "value": word}]},
        {"args": ["--token", word]},
        {"args": [f"--db-password={word}"]},
        {"command": f"redis-server --requirepass {word}"},
        {"url": f"postgres://shop:{word}@db/shop"},
        {"url": f"shop:{word}@tcp(db)/shop"},
        {"url": f"https://hooks.example/T0/{word}8fK2x9Qz"},
        {"anything": f"{word}4u!"},
        {"data": {"app.ini": f"[db]\nhost = db\npassword = {word}\n"}},
        {"data": {"app.yaml": f"a: 1\ntokens:\n- {word}\nb: 2\n"}},
        {"data": {"app.yaml": f"a: 1\nenv:\n- name: SECRET\n  value: {word}\n"}},
        {"data": {"a.pem": f"-----BEGIN X-----\n{word}\n-----END X-----\n"}},
        {"spec": {"valuesContent": f"db:\n  password: {word}\n"}},
        {"spec": {"valuesContent": f"{{db: {{password: {word}}}}}"}},
        {"spec": {"set": {"db.password": word}}},
    ]


@pytest.mark.parametrize(("old", "new"), list(zip(holding("apple"), holding("orange"))))
def test_what_may_be_secret_is_said_to_change_and_never_shown(old, new):
    key, old, new = ("", "Thing", "default", "a"), {"metadata": {}, **old}, {"metadata": {}, **new}
    for before in (old, None):
        diff = changes.shown([changes.Change(key, before, new)], [])
        assert diff["before"] != diff["after"]
        assert not [word for word in ("apple", "orange", "YXBwbGU", "b3Jhbmdl") if word in str(diff)]


@pytest.mark.parametrize(
    "plain",
    [
        {"image": "registry.example/web:1.2@sha256:0a1b2c3d4e5f"},
        {"resources": {"limits": {"memory": "512Mi"}}},
        {"auth": {"enabled": True, "replicas": 2, "existingSecret": "shop-login"}},
        {"tolerations": [{"key": "node-role.kubernetes.io/control-plane"}]},
        {"env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]},
        {"env": [{"name": "LOG_LEVEL", "value": "debug"}], "host": "https://shop.example.org/cart"},
        {"data": {"app.ini": "[web]\nworkers = 4\n"}},
    ],
)
def test_what_is_no_secret_is_shown(plain):
    change = changes.Change(("", "Thing", "default", "a"), None, {"metadata": {}, **plain})
    assert "hidden" not in changes.shown([change], [])["after"]


def test_a_secret_is_hidden_wherever_else_it_stands(site):
    secret = entry("login", thing("login", "Secret", stringData={"a": "orange"}))
    site = site(1, k3s_manifests=[secret]).run()
    plan = site.set(k3s_manifests=[secret, entry("a", thing("a", data={"b": "an orange", "c": "pear"}))]).plan()
    assert {"+ b: (hidden)", "+ c: pear"} <= set(lines(*diffs(plan)))


def test_what_the_inventory_keeps_secret_is_known():
    class EncryptedString(str):
        """It has the name of Ansible's class, which opens only with the vault secrets of a whole process."""

    variables = {"fruit": [EncryptedString("plum")], "vault_a": {"b": "pear"}, "db_password": 4711, "use_token": True}
    assert private_texts({**variables, "greeting": "hello"}) == ["4711", "pear", "plum"]


def test_bare_words_mean_what_they_mean_to_k3s():
    text = "[y, off, 0644, 0o644, 0x1F, 1e3, 0.50, 1_000, 12:30, 2024-01-02, '1', ~, 1.2.3, {80: a, <<: {b: 1}}]"
    assert objects.values(text) == [
        [True, False, 420, 420, 31, 1000, 0.5, 1000, "12:30", "2024-01-02", "1", None, "1.2.3", {"80": "a", "b": 1}]
    ]

"""No secret reaches the support archive, and what is of use does."""

import json

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.diagnose import archive as support_archive

from tests.unit.plan.world import converged


def test_every_secret_that_a_node_has_is_removed_from_every_file():
    config = {"agent-token": "agent-pw", "etcd-s3-secret-key": 'bucket"pw', "kubelet-arg": ["max-pods=50"]}
    login = {"configs": {"corp.test": {"auth": {"username": "me", "password": "mirror-pw"}}}}
    world = converged(1, 1, k3s_token="cluster-pw", k3s_server_config=config)
    world.set(k3s_registries=login)
    world["s1"]["backups"].update(retired={"tokens": ["retired-pw"]}, token={"old": "former-pw", "new": "coming-pw"})
    world["a1"]["sources"]["environment"] = {"AWS_SECRET_ACCESS_KEY": "environment-pw"}
    world["a1"]["sources"]["drop_ins"] = {
        "/etc/rancher/k3s/config.yaml.d/a.yaml": "{ token: broken-pw\n anonymous-auth=false"
    }
    world["a1"]["contents"]["registries"] = {"text": "configs:\n  a:\n    auth: {password: 'by-hand-pw'}\n"}
    cluster, _ = world.observe()
    own = ("agent", 'bucket"', "mirror", "cluster", "retired", "former", "coming", "environment", "broken", "by-hand")
    said = " ".join(each + ("pw" if each.endswith('"') else "-pw") for each in own)
    files = {
        f"{node.name}/{name}": text for node in cluster.nodes for name, text in support_archive.files_of(node).items()
    }
    assert "pw" not in "".join(files.values())
    clean = support_archive.scrubbed(
        {**files, "log": f"{said}\n{json.dumps(said)}"}, support_archive.secrets_of(cluster)
    )
    assert "pw" not in clean["log"]
    assert "max-pods=50" in clean["s1/config.yaml"]
    assert json.loads(clean["a1/survey.json"])["sources"]["environment"] == ["AWS_SECRET_ACCESS_KEY"]


@pytest.mark.parametrize(
    "line",
    [
        f"joining with K10{'a' * 64}::server:hidden now",
        "proxy http://me:hidden@proxy.test:3128 now",
        'msg="x" --etcd-password=hidden now',
        '{"token":"hidden","then":"now"}',
        'msg="{\\"secretKey\\": \\"hidden\\"}" now',
        "Authorization: Bearer hidden-0123456789 now",
        "eyJhbGciOiJSUzI1NiJ9.hidden.signature now",
        "hidden.0123456789abcdef now",
        "-----BEGIN EC PRIVATE KEY-----\nhidden\n-----END EC PRIVATE KEY----- now",
    ],
)
def test_what_has_the_shape_of_a_secret_is_removed(line):
    clean = support_archive.scrubbed({"log": line}, [])["log"]
    assert ("hidden" in clean, "now" in clean) == (False, True)


def test_ordinary_lines_stay():
    lines = {
        "log": '--anonymous-auth=false --token-file=/x https://10.0.0.1:6443/a {"shop/my-secret": {"ready": true}}'
    }
    assert support_archive.scrubbed(lines, ["", "k3s", "false"]) == lines


def test_what_k3s_notes_of_its_arguments_and_environment_stays_out():
    world = converged(1)
    world.registered["s1"].update(node_args='["oidc-client-secret=Abc\\u0026hidden"]', node_env='{"K3S_X":"hidden"}')
    survey = support_archive.files_of(world.observe()[0].servers[0])["survey.json"]
    assert ("hidden" in survey, json.loads(survey)["cluster"]["nodes"][0]["name"]) == (False, "s1")


def test_the_services_variables_are_masked_whatever_their_names_and_as_go_writes_them():
    world = converged(1, 1, k3s_service_environment=["MY_API_KEY=wanted&hidden", "GOGC=5000"])
    world["a1"]["host"]["service"]["agent"]["variables"] = {"FORMER": "present-hidden"}
    log = {"log": "wanted&hidden wanted\\u0026hidden wanted\\\\u0026hidden present-hidden 5000"}
    assert support_archive.scrubbed(log, support_archive.secrets_of(world.observe()[0])) == {
        "log": "******** " * 4 + "5000"
    }

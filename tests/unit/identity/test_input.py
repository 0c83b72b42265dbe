"""What mic_identity takes, what it refuses, and the command lines that it makes."""

import re

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.identity import duration, flags, successor, wanted, workloads
from ansible_collections.keelson.k3s.plugins.module_utils.identity.values import checked
from ansible_collections.keelson.k3s.plugins.modules import mic_identity, mic_identity_info
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lab.base import CHECKOUT
from tests.unit.identity.samples import AZURE, CLIENT, OTHER_CLIENT, PASSWORD, bound, declared, resource_id

SECOND = 10**9
BOOL, INT, FLOAT, TEXT = r"true|false", r"0|[1-9][0-9]*", r"[0-9]+(\.[0-9]+)?", r".*"
DURATION = r"([0-9]+(ns|us|ms|s|m|h))+"
# The flags that MIC v1.8.17 declares, with the form that Go takes for each and MIC's default.
MIC_FLAGS = {
    "kubeconfig": (TEXT, None),
    "cloudconfig": (TEXT, None),
    "forceNamespaced": (BOOL, "false"),
    "syncRetryDuration": (DURATION, "1h"),
    "leader-election-instance": (TEXT, None),
    "leader-election-namespace": (TEXT, "default"),
    "leader-election-name": (TEXT, "aad-pod-identity-mic"),
    "leader-election-duration": (DURATION, "15s"),
    "http-probe-port": (INT, "8080"),
    "prometheus-port": (INT, "8888"),
    "enableProfile": (BOOL, "false"),
    "enableScaleFeatures": (BOOL, "false"),
    "createDeleteBatch": (INT, "20"),
    "clientQps": (FLOAT, "5"),
    "immutable-user-msis": (r"[-0-9a-f,]+", None),
    "config-map-name": (TEXT, "aad-pod-identity-config"),
    "type-upgrade-status-key": (TEXT, "type-upgrade-status"),
    "enable-type-upgrade": (BOOL, "true"),
    "update-user-msi-max-retry": (INT, "2"),
    "update-user-msi-retry-interval": (DURATION, "1s"),
    "identity-assignment-reconcile-interval": (DURATION, "3m"),
    "log-format": ("text|json", "text"),
    "custom-user-agent": (TEXT, None),
    "v": (INT, "0"),
}
EVERY_OPTION = {
    "kubeconfig": "/etc/mic/kubeconfig",
    "cloudconfig": " /etc/kubernetes/azure.json\r\n",
    "force_namespaced": "True",
    "sync_retry_duration": "1.5h",
    "leader_election_instance": "east",
    "leader_election_namespace": "locks",
    "leader_election_name": "mic-lock",
    "leader_election_duration": "1m30s",
    "http_probe_port": "09000",
    "prometheus_port": 9001,
    "enable_profile": "yes",
    "enable_scale_features": 1,
    "create_delete_batch": "010",
    "client_qps": "12.5",
    "immutable_user_msis": f"{OTHER_CLIENT.upper()}, {CLIENT}",
    "config_map_name": "mic-config",
    "type_upgrade_status_key": "done",
    "enable_type_upgrade": "no",
    "update_user_msi_max_retry": 0,
    "update_user_msi_retry_interval": "0",
    "identity_assignment_reconcile_interval": "+.5s",
    "custom_user_agent": "a b $(CLIENT_SECRET)",
    "log_format": "JSON",
    "log_verbosity": "4",
}


def read(**given):
    return checked(wanted.read, {"azure": AZURE, **given}, "", wanted.KEYS)


def parsed(workload):
    """Only --name=value is read alike by Go for every type, and a word without dashes ends the flags."""
    words = workload["spec"]["template"]["spec"]["containers"][0]["args"]
    found = dict(re.fullmatch(r"--([^-=][^=]*)=(.*)", word).groups() for word in words)
    assert len(found) == len(words)
    return found


def test_the_defaults_are_mics_but_for_the_election():
    expected = {name: default for name, (_, default) in MIC_FLAGS.items() if default}
    assert parsed(workloads.mic(read(), "")) == {**expected, "leader-election-namespace": "aad-pod-identity"}


def test_every_flag_is_rendered_as_go_reads_it():
    request = read(options=EVERY_OPTION, azure=None)
    found = parsed(workloads.mic(request, ""))
    assert found.keys() == MIC_FLAGS.keys()
    for name, (form, default) in MIC_FLAGS.items():
        assert re.fullmatch(form, found[name]), name
        assert found[name] != default, name
    assert found["createDeleteBatch"] == "10"  # Go would read 010 as octal
    assert found["immutable-user-msis"] == f"{CLIENT},{OTHER_CLIENT}"
    assert found["leader-election-instance"] == "east-$(MIC_POD_NAME)"
    assert found["custom-user-agent"] == "a b $$(CLIENT_SECRET)"
    assert parsed(workloads.nmi(request, "")) == {
        "node": "$(NODE_NAME)",
        "MICNamespace": "aad-pod-identity",
        "forceNamespaced": "true",
        "nmi-port": "2579",
        "http-probe-port": "8085",
        "prometheus-port": "9090",
        "block-instance-metadata": "false",
        "metadata-header-required": "true",
        "log-format": "text",
        "v": "0",
    }


@pytest.mark.parametrize(
    ("word", "seconds"),
    [
        ("300ms", 0.3),
        ("1.5h", 5400),
        (".5s", 0.5),
        ("2h45m", 9900),
        ("-1m", -60),
        ("0", 0),
        ("1.s", 1),
        ("2\u00b5s", 2e-6),
    ],
)
def test_durations(word, seconds):
    assert duration.nanoseconds(word) == round(seconds * SECOND)


@pytest.mark.parametrize("word", ["", "3600", "1d", "1H", "1h 30m", ".s", "-", "1h-1m", "2562048h", "\u0661s", "1e3s"])
def test_what_is_no_duration(word):
    with pytest.raises(KeelsonError):
        duration.nanoseconds(word)


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.integers(0, 2**63 - 1), st.sampled_from([1, 10**3, SECOND, 60 * SECOND]))
def test_a_written_duration_reads_back(total, step):
    assert duration.nanoseconds(duration.written(total // step * step)) == total // step * step


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"options": {"sync_retry_duration": "0"}}, "sync_retry_duration is '0', and MIC panics"),
        ({"options": {"sync_retry_duration": 3600}}, "no Go duration"),
        ({"options": {"identity_assignment_reconcile_interval": "-1m"}}, "panics"),
        ({"options": {"leader_election_duration": "500ms"}}, "whole seconds"),
        ({"options": {"client_qps": 0.5}}, "the burst is 0"),
        ({"options": {"client_qps": "nan"}}, "client_qps is 'nan'"),
        ({"options": {"create_delete_batch": 0}}, "blocks for ever"),
        ({"options": {"prometheus_port": 8080}}, "which http_probe_port has too"),
        ({"options": {"http_probe_port": 70000}}, "from 1 to 65535"),
        ({"options": {"log_format": "xml"}}, "text, json"),
        ({"options": {"custom_user_agent": "a\nb"}}, "line break"),
        ({"options": {"clientQps": 5}}, "Did you mean client_qps?"),
        ({"options": {"cloudconfig": "/etc/azure.json"}}, "would then read only that file"),
        ({"azure": {**AZURE, "client_secret": None}}, "azure.client_secret is missing"),
        ({"azure": {**AZURE, "client_secret": 1234}}, "Put it in quotes"),
        ({"azure": {**AZURE, "client_id": PASSWORD}}, "azure.client_id is not a UUID"),
        ({"azure": {**AZURE, "use_managed_identity": True}}, "has no secret"),
        ({"node_selector": "&a {x: *a}"}, "holds an alias of itself"),
        ({"azure": f"client_secret: [{PASSWORD}"}, "azure is not valid YAML at line 2"),
        ({"resources": {"requests": {"cpu": 1}}}, "above the limit of 200m"),
        ({"images": {"registry": "https://mirror.example"}}, "without a scheme"),
        ({"identities": [declared("a", "b"), declared("a", "b")]}, "identities[1].name repeats b/a"),
        ({"identities": [declared("a", "b", type=1)]}, "identities[0].secret_name is missing"),
        ({"identities": [declared("a", "b", type=3)]}, "MIC's 0, 1 or 2"),
        ({"bindings": [bound("a", "b", selector="two words")]}, "no label can hold"),
        ({"exceptions": [{"name": "a"}]}, "pod_labels is missing"),
    ],
)
def test_refusals(given, words):
    with pytest.raises(KeelsonError) as caught:
        read(**given)
    assert words in str(caught.value)
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("/subscriptions", "/subscription", "segment 1 is 'subscription', not subscriptions"),
        ("22222222-", "2222-", "segment 2 (SUBSCRIPTION)"),
        ("/nodes/", "//", "segment 4 (GROUP) is ''"),
        ("ManagedIdentity", "Compute", "segment 6 is 'Microsoft.Compute', not Microsoft.ManagedIdentity"),
        ("/web", "", "segment 8 (NAME) is missing"),
        ("/web", "/web/more", "segment 9 ('more') is one too many"),
    ],
)
def test_a_malformed_resource_id_names_the_segment(old, new, words):
    with pytest.raises(KeelsonError, match=re.escape(words)):
        read(identities=[declared("web", "shop", resource_id=resource_id("web").replace(old, new))])


def test_untidy_input_gives_the_clean_result():
    untidy = {
        "name": "web ",
        "namespace": "shop\r",
        "type": "Managed Identity",
        "client_id": f"{{{CLIENT.upper()}}}",
        "resource_id": "\ufeff" + resource_id("web")[1:].replace("resourceGroups", "resourcegroups") + "/\n",
    }
    azure = {**AZURE, "cloud": "azurepubliccloud", "client_secret": f"{PASSWORD}\r\n"}
    assert read(identities=untidy, azure=azure, wait_timeout="5m") == read(identities=[declared("web", "shop")])


def test_others_command_lines_are_read_as_go_reads_them():
    words = ["-leader-election-name", "lock", "--forceNamespaced", "--v=1", "--v=2"]
    assert flags.given_value(words, "leader-election-name") == "lock"
    assert flags.given_value(words, "forceNamespaced", switch=True) == "true"
    assert flags.given_value(words, "v") == "2"


@pytest.mark.parametrize("module", [mic_identity, mic_identity_info])
def test_the_documentation_has_the_modules_options(module):
    def outline(options, inner):
        return {
            name: (each["type"], each.get("default"), each.get("elements"), outline(each.get(inner, {}), inner))
            for name, each in options.items()
        }

    documented = yaml.safe_load(module.DOCUMENTATION)["options"]
    assert outline(documented, "suboptions") == outline(module.ARGUMENT_SPEC, "options")


@pytest.mark.parametrize(
    ("role", "reader", "needed"),
    [
        ("mic_identity", wanted, {"azure": AZURE}),
        ("workload_identity", successor, {"issuer": "https://a.example", "tenant_id": CLIENT, "output_dir": "out"}),
    ],
)
def test_the_plan_assumes_the_roles_defaults(role, reader, needed):
    defaults = yaml.safe_load((CHECKOUT / "roles" / role / "defaults/main.yml").read_text())
    given = {key: defaults[f"{role}_{key}"] for key in reader.KEYS}
    assert checked(reader.read, {**given, **needed}, "", reader.KEYS) == checked(reader.read, needed, "", reader.KEYS)


def test_text_for_a_mapping_keeps_a_number_as_it_was_typed():
    given = {"azure": AZURE, "node_selector": "{release: 1.10}"}
    assert checked(wanted.read, given, "", wanted.KEYS).node_selector["release"] == "1.10"

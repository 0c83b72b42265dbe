"""Why an add-on's pod does not run, in the scheduler's and the kubelet's words."""

from types import SimpleNamespace

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.kube import pods
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rest import ApiError
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import lifecycle

CRASHING = {
    "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}},
    "lastState": {"terminated": {"reason": "Error", "message": "login hunter2"}},
}
DONE = {"ready": True, "state": {"terminated": {"reason": "Completed"}}}
NO_IMAGE = {"state": {"waiting": {"reason": "ErrImagePull"}}}
NO_NODE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "a taint"}


def pod(name="a", **status):
    return {"metadata": {"name": name}, "status": {"phase": "Pending", **status}}


@pytest.mark.parametrize(
    ("status", "said"),
    [
        ({"conditions": [NO_NODE]}, "Unschedulable: a taint"),
        ({"initContainerStatuses": [NO_IMAGE]}, "ErrImagePull"),
        ({"initContainerStatuses": [DONE], "containerStatuses": [NO_IMAGE]}, "ErrImagePull"),
    ],
)
def test_both_forms_give_the_same_reason_once(status, said):
    alike = [pod("a", **status), pod("b", **status)]
    assert (pods.stated_reasons(alike), pods.reasons_with_output(alike)) == (said, [f"a, b: {said}"])


def test_a_containers_output_is_shown_only_on_request():
    crashed = [pod(containerStatuses=[CRASHING])]
    assert pods.stated_reasons(crashed) == "CrashLoopBackOff: back-off 10s, after Error"
    assert pods.reasons_with_output(crashed) == ["a: CrashLoopBackOff: back-off 10s, after Error: login hunter2"]


def test_a_pod_that_is_only_starting_has_no_reason():
    assert (pods.stated_reasons([pod()]), pods.reasons_with_output([pod()])) == ("", ["a: Pending, not ready"])


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (
            "it would violate the pod's disruption budget",
            "shop/vm is held by its disruption budget",
        ),
        ("admission webhook denied the request: evacuating", "shop/vm was not evicted (admission webhook denied"),
    ],
)
def test_an_eviction_that_is_put_off_is_blamed_on_a_budget_only_if_the_api_says_so(said, shown):
    def send(*_):
        raise ApiError(429, "TooManyRequests", said)

    pod = {"metadata": {"name": "vm", "namespace": "shop"}}
    assert lifecycle.evict(SimpleNamespace(send=send), pod, None).startswith(shown)

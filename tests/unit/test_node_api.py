"""The Kubernetes client as a node uses it: one short try, and errors that suit a node."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError, NoAnswer
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rest import is_transient
from ansible_collections.keelson.k3s.plugins.module_utils.node import web
from ansible_collections.keelson.k3s.plugins.module_utils.node.api import Api

CALLS = {
    "get": (lambda api: api.get("/api/v1/nodes/a"), 5),
    "list": (lambda api: list(api.items("/api/v1/nodes")), 15),
    "write": (lambda api: api.send("POST", "/api/v1/namespaces/a/pods/b/eviction", {}), 15),
}


def failure(monkeypatch, answer, call):
    """Return the error of a call that always gets this answer, and the time limit of each request."""
    limits = []

    def request(*_, timeout, **__):
        limits.append(timeout)
        if isinstance(answer, Exception):
            raise answer
        return answer

    monkeypatch.setattr(web, "request", request)
    with pytest.raises(KeelsonError) as caught:
        call(Api("https://api", web.tls()))
    return caught.value, limits


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("answer", [NoAnswer("TCP: refused"), (429, b"{}"), (503, b"{}")])
def test_a_request_is_tried_once_and_briefly(monkeypatch, name, answer):
    call, limit = CALLS[name]
    error, limits = failure(monkeypatch, answer, call)
    assert (limits, is_transient(error)) == ([limit], True)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, b'{"message": "Unauthorized"}'), "Unauthorized (401)"),
        ((503, b"starting\n"), "starting (503)"),
        ((502, b"<html>Bad gateway</html>"), "no reason given (502)"),
    ],
)
def test_a_refusal_gives_the_servers_words_and_no_advice_on_a_kubeconfig(monkeypatch, answer, said):
    error, _ = failure(monkeypatch, answer, CALLS["list"][0])
    assert str(error) == f"The Kubernetes API at https://api would not list /api/v1/nodes: {said}."


def test_a_refusal_does_not_quote_a_secret(monkeypatch):
    answer = 422, b'{"reason": "Invalid", "message": "data: Invalid value: hunter2"}'
    error, _ = failure(monkeypatch, answer, lambda api: api.send("POST", "/api/v1/namespaces/a/secrets", {}))
    assert str(error).endswith("would not create /api/v1/namespaces/a/secrets: Invalid (422).")

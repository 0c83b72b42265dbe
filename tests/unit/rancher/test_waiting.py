"""Waiting for an API that is still coming up."""

import time

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError, NoAnswer
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import Client
from ansible_collections.keelson.k3s.plugins.module_utils.kube.rest import Rest

REFUSED = NoAnswer("the connection was refused")


@pytest.fixture
def wait(monkeypatch):
    """Give the answers in turn, and the last for ever. Return the seconds that passed."""
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(slept))

    def run(*answers):
        left = list(answers)

        def transport(*_):
            answer = left.pop(0) if len(left) > 1 else left[0]
            if isinstance(answer, Exception):
                raise answer
            return answer, None, b"{}"

        try:
            Client(Rest("https://api", transport)).wait_ready(30)
        except KeelsonError as error:
            return sum(slept), str(error)
        return sum(slept), None

    return run


@pytest.mark.parametrize(
    ("answers", "seconds", "words"),
    [
        ((REFUSED, REFUSED, 500, 429, 200), 4, None),
        ((403,), 0, None),
        ((REFUSED,), 30, "the connection was refused"),
        ((REFUSED, 500), 30, "answers but was not ready within 30 s (status 500)"),
        ((REFUSED, 401), 1, "refused the credentials"),
        ((NoAnswer("not trusted", lasting=True),), 0, "not trusted"),
    ],
)
def test_only_what_may_pass_is_waited_for_and_not_for_ever(wait, answers, seconds, words):
    waited, said = wait(*answers)
    assert waited == seconds
    assert words in said if words else said is None

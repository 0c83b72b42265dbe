"""Three servers and an agent with real pods, and the requests that their rolls lose. The tests go in order."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import pods
from tests.lab.workload import Workload, failures
from tests.scenarios.driver import Site, older_release, variables_of
from tests.scenarios.witness import witnessed

pytestmark = pytest.mark.long
SERVERS, AGENTS = ["server-1", "server-2", "server-3"], ["agent-1"]


@pytest.fixture(scope="module")
def site(module_lab_up):
    if reason := pods.unavailable():
        pytest.skip(reason)
    lab = module_lab_up(*SERVERS, *AGENTS)
    with ThreadPoolExecutor() as pool:
        list(pool.map(pods.prepare, lab.hosts.values()))
    variables = {**variables_of(pods.runnable(older_release())), "k3s_server_config": {"disable": pods.WITHOUT_IMAGES}}
    made = Site(lab, SERVERS, AGENTS, variables)
    made.run()
    return made


@pytest.fixture(scope="module")
def workload(site):
    made = Workload(site.lab, SERVERS + AGENTS)
    made.deploy()
    made.assert_serves()
    return made


def roll(site, workload):
    """Run site.yml. It must keep every write and serve every page, and end with nothing left over."""
    with witnessed(site, workload=workload) as seen:
        output = site.run()
        replicas, dns = workload.replicas(), site.get("pods", "--namespace=kube-system")
    assert "keep DNS up" in output
    assert len(replicas) == 3
    assert [
        "ownerReferences" in pod["metadata"] for pod in dns.values() if "deletionTimestamp" not in pod["metadata"]
    ] == [True]
    counts = failures(seen.requests)
    # A plain restart of k3s now and then loses one lookup too.
    assert (counts["address"][0], counts["name"][0] <= 1, counts["name"][1] > 100) == (0, True, True), counts


def test_an_upgrade(site, workload, release):
    site.variables.update(variables_of(pods.runnable(release)))
    roll(site, workload)


def test_a_rolling_change(site, workload):
    site.variables["k3s_config"] = {"kubelet-arg": ["max-pods=100"]}
    roll(site, workload)

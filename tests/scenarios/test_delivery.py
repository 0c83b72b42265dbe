"""One cluster, passed between the ways in which users get and run the collection. Each way has real work to do."""

import base64

import pytest
import yaml

from tests.lab import images, machine, pods
from tests.packaging import runner, tools
from tests.scenarios.driver import CONFIG, Site, changes, flat, variables_of

TOKEN = "hunter2-the-token-of-this-cluster"
S3 = {"etcd-s3-access-key": "AKIA7QWERTYACCESS", "etcd-s3-secret-key": "s3-hunter2-secret"}
KEPT = f"/home/{machine.USER}/.kube/k3s.kubeconfig"


def run_installed(site, source, version, folder):
    """Run keelson.k3s.site as a user would who has only installed it: with no ansible.cfg and no checkout in sight."""
    programs = tools.ansible_core(version)
    settings = {**tools.strangers_settings(folder, tools.install(source, folder, programs)), "HOME": folder}
    argv = [programs / "ansible-playbook", "--inventory", site.inventory(k3s_token=TOKEN), "keelson.k3s.site"]
    done = site.lab.run(argv, cwd=folder, env=settings, timeout=600)
    output = done.stdout + done.stderr
    assert done.returncode == 0, output[-6000:]
    return output


@pytest.fixture(scope="module")
def site(module_lab_up):
    return Site(module_lab_up("server-1", "agent-1"), ["server-1"])


@pytest.fixture(scope="module")
def founding(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oldest")
    return run_installed(site, tools.build(folder), tools.OLDEST, folder)


@pytest.fixture(scope="module")
def joining(site, founding, tmp_path_factory):
    site.agents.append("agent-1")
    url = tools.git_url(tmp_path_factory.mktemp("repository"))
    return run_installed(site, url, tools.NEWEST, tmp_path_factory.mktemp("newest"))


@pytest.fixture(scope="module")
def job(site, joining, tmp_path_factory):
    inventory = yaml.safe_load(site.inventory(k3s_kubeconfig=None).read_text())
    for group in ("server", "agent"):
        for variables in inventory[group]["hosts"].values():
            del variables["ansible_user"]  # AWX gives it on the command line
    answers = {
        "k3s_token": TOKEN,
        "k3s_config": "kubelet-arg:\r\n  - max-pods=99\r\n",
        "k3s_server_config": yaml.safe_dump(S3),
        "k3s_upgrade": "false",
        "k3s_drain": "false",
        "k3s_agent_batch": "1",
        "k3s_timeout": "150",
        "k3s_kubeconfig_host": "agent-1",
    }
    options = ("--user", machine.USER, "-vvv", "--diff")
    job = runner.launch(site.lab.run, tmp_path_factory.mktemp("job"), "awx/site.yml", inventory, answers, *options)
    assert job.returncode == 0, job.output[-6000:]
    return job


def test_the_tarball_founds_a_cluster_on_the_oldest_ansible(site, founding):
    assert "created the cluster" in founding
    assert "server-1" in site.ready()


def test_a_git_install_adds_a_node_on_the_newest_ansible(site, joining):
    assert "agent-1" in changes(joining)
    assert "DEPRECATION WARNING" not in joining
    site.assert_all_ready()


def test_a_job_applies_answers_that_are_strings(site, job):
    for host in site.lab.hosts.values():
        assert "max-pods=99" in yaml.safe_load(host.run(f"cat {CONFIG}").stdout)["kubelet-arg"]


def test_a_job_publishes_its_summary(job):
    done = {row["node"]: row["done"].split()[0] for row in job.artifacts["k3s_site"]}
    assert done == {"server-1": "restarted", "agent-1": "restarted"}
    assert job.artifacts["k3s_kubeconfig_location"] == "agent-1:~/.kube/k3s.kubeconfig"


def test_a_job_delivers_a_kubeconfig_that_works(site, job, tmp_path):
    keeper = site.lab.hosts["agent-1"]
    assert keeper.run(f"stat -c '%U %a' {KEPT}").stdout.split() == [machine.USER, "600"]
    (tmp_path / "kubeconfig").write_text(keeper.run(f"cat {KEPT}").stdout)
    assert sorted(site.get("nodes", env={"KUBECONFIG": tmp_path / "kubeconfig"})) == ["agent-1", "server-1"]


def test_a_jobs_events_hold_no_secret(site, job):
    encoded = yaml.safe_load(site.lab.hosts["agent-1"].run(f"cat {KEPT}").stdout)["users"][0]["user"]["client-key-data"]
    key = base64.b64decode(encoded).decode().splitlines()[1]
    # The search would find a secret: the events do hold SSH's commands and the diff.
    assert job.leaks(["EXEC ssh", "max-pods=99"]) == ["EXEC ssh", "max-pods=99"]
    assert job.leaks([TOKEN, *S3.values(), key, encoded[60:120], "PRIVATE KEY"]) == []


@pytest.mark.long
@pytest.mark.parametrize("source", [tools.build, tools.git_url])
def test_an_installed_collection_builds_a_cluster_that_passes_verify(site, release, tmp_path_factory, source):
    if reason := pods.unavailable():
        pytest.skip(reason)
    for host in site.lab.hosts.values():
        host.wipe()
        pods.prepare(host)
    variables = {**variables_of(pods.runnable(release)), "k3s_verify": True, "k3s_verify_image": images.BUSYBOX}
    variables["k3s_server_config"] = {"disable": pods.WITHOUT_IMAGES}
    fresh = Site(site.lab, ["server-1"], ["agent-1"], variables)
    made, folder = source(tmp_path_factory.mktemp("source")), tmp_path_factory.mktemp("project")
    assert f"agent-1{' ok' * 9}" in flat(run_installed(fresh, made, tools.NEWEST, folder))

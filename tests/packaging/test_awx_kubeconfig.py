"""How awx/site.yml keeps the kubeconfig, around a site.yml that only writes one. test_delivery.py has the real one."""

import json
import shutil
import sys

import pytest
import yaml

from tests.lab.base import CHECKOUT, TOOLS
from tests.packaging import tools
from tests.scenarios.driver import changes, flat

SITE = """
- hosts: server
  gather_facts: false
  tasks:
    - ansible.builtin.copy: {src: issued, dest: "{{ k3s_kubeconfig }}", mode: "0600"}
      when: k3s_kubeconfig | length > 0
      diff: false
"""


@pytest.fixture
def job(tmp_path):
    shutil.copytree(CHECKOUT / "awx", tmp_path / "awx", symlinks=True)
    (tmp_path / "playbooks").mkdir()
    (tmp_path / "collections").symlink_to(CHECKOUT / "collections")  # where the link in awx/ leads
    shutil.copy(CHECKOUT / "playbooks/_nodes.yml", tmp_path / "playbooks")
    (tmp_path / "playbooks/site.yml").write_text(SITE)
    (tmp_path / "playbooks/issued").write_text("key: hunter2")
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "ansible_pipelining": True}
    inventory = {"all": {"vars": local, "hosts": {"keeper": None}}, "server": {"hosts": {"one": None, "two": None}}}
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump(inventory))

    def launch(*options, fails=False, **answers):
        argv = [TOOLS / "ansible-playbook", "-i", "hosts.yml", "awx/site.yml", "-e", json.dumps(answers), *options]
        done = tools.as_stranger([*argv, "--limit=two"], tmp_path, tmp_path, {"TMPDIR": str(tmp_path)}, check=False)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    return launch


@pytest.mark.long  # test_delivery.py delivers one too
def test_it_is_delivered_in_private_and_then_left_alone(job, tmp_path):
    kept = tmp_path / "new/edge.kubeconfig"
    answers = {"k3s_kubeconfig_host": "keeper ", "k3s_kubeconfig_host_path": str(kept)}
    first = job("-vvv", "--diff", **answers)
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("key: hunter2", 0o600)
    second = job("-vvv", "--diff", **answers)
    assert (list(changes(first)), changes(second)) == (["two"], {})
    assert "hunter2" not in first + second
    assert list(tmp_path.glob("k3s-kubeconfig-*")) == []


def test_with_no_host_none_is_written(job):
    assert changes(job(k3s_kubeconfig_host="")) == {}


def test_a_path_that_only_another_node_has_is_kept(job, tmp_path):
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/one.yml").write_text(f"k3s_kubeconfig: {tmp_path}/own.kubeconfig")
    job()
    assert (tmp_path / "own.kubeconfig").read_text() == "key: hunter2"


def test_an_extra_variable_that_would_bypass_the_keeper_is_refused_first(job, tmp_path):
    output = job(fails=True, k3s_kubeconfig_host="keeper", k3s_kubeconfig=str(tmp_path / "other"))
    assert "and drop k3s_kubeconfig" in flat(output)
    assert changes(output) == {}


def test_an_unknown_host_is_refused_first(job):
    output = job(fails=True, k3s_kubeconfig_host="typo")
    assert "typo, which is not in the inventory" in flat(output)
    assert changes(output) == {}

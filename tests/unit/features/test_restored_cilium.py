"""A restore onto wiped hosts has no file for Cilium. Its objects come with the datastore."""

from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import FromBackup, Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import plan as restore_plan

from tests.unit.plan.world import VERSION, rollout_of, steps


def test_the_hosts_start_without_a_pod_network_and_then_wait_for_the_backups_cilium(site):
    site = site(1, 1, k3s_cni="cilium")
    backup = FromBackup("etcd", {"flannel_backend": "none"}, encrypted=False)
    request, versions = site.request(operation=Operation.RESTORE), dict.fromkeys(["s1", "a1"], VERSION)
    first = restore_plan.make_plan(site.nodes(), request, site, backup, "of-the-backup", versions)
    assert (first.findings.problems, steps(first)) == ([], {})
    assert rollout_of(first, "s1").profile["own_cni"]

    # The first server now serves the backup, whose HelmChart says whose it is. No note or file does.
    site.set(k3s_cni="none").run().set(k3s_cni="cilium")
    site["s1"]["backups"]["restore"] = {"stage": "serving"}
    site.live["cilium"] = {"addon": "keelson-k3s-cni", "version": "1.18.12"}
    closing = site.plan(operation=Operation.RESTORE)
    assert (closing.findings.problems, steps(closing)) == ([], {"s1": ["wait for Cilium"], "a1": ["wait for Cilium"]})
    site["s1"]["backups"]["restore"] = None
    assert "wait for k3s to apply the manifests" in steps(site.plan())["s1"]

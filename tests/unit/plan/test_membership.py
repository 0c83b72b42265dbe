"""A host knows its cluster, and a plan that contradicts that is refused."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system import data_guard
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import EarlierBackups, Operation
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations import export
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.site import plan as site

from tests.unit.plan.test_operations import remove, wiping
from tests.unit.plan.world import World, authority, converged, refused, steps, waves


def back_up(world):
    return backup.choose_server(world.nodes(), world.request(operation=Operation.BACKUP)).name


def staging(name="staging"):
    """An inventory whose only server leads to one of production's three."""
    world = converged(3, k3s_cluster_name="prod").set(k3s_cluster_name=name)
    world.servers[:] = ["s3"]
    return world


def test_another_clusters_inventory_can_neither_change_wipe_nor_back_up_a_server():
    for outcome in (staging().plan(), wiping(staging(), None), remove(staging(), "s3")[1]):
        said = "\n".join(getattr(outcome, "findings", outcome).problems)
        assert "s3: Belongs to the cluster prod, but this inventory is for staging" in said
        assert "Ready servers that this inventory lacks, among s1, s2" in said
    with pytest.raises(KeelsonError, match="Belongs to the cluster prod"):
        back_up(staging())


def test_the_missing_servers_alone_give_it_away():
    world = staging("prod")
    refused(world.plan(), "missing-servers")
    assert back_up(world) == "s3"
    assert world.stop("s1").set(k3s_waive="missing-servers").plan().findings.checks == set()


def test_a_server_that_is_silent_dead_or_just_wiped_is_not_missing():
    world = converged(5)
    world.unreachable.add("s2")
    world.stop("s5").servers.remove("s5")
    world.wipe("s3").registered["s3"]["ready"] = True
    assert "missing-servers" not in world.plan().findings.checks


def test_variables_that_were_not_loaded_stop_site_but_not_a_backup():
    world = converged(1, 1, k3s_cluster_name="prod").set(k3s_cluster_name="k3s")
    assert "s1: Belongs to the cluster prod, but this inventory has no k3s_cluster_name" in refused(
        world.plan(), "other-cluster"
    )
    assert back_up(world) == "s1"
    assert export.inventory(world.observe()[0])["all"]["vars"]["k3s_cluster_name"] == "prod"


def test_a_name_for_the_servers_alone_is_the_agents_too():
    world = World(1, 2).set("s1", k3s_cluster_name="prod").run(["s1"]).run(["a1"]).run()
    assert [node.noted_name for node in world.nodes()] == ["prod"] * 3
    assert waves(world.plan(["a1"])) == waves(world.plan()) == []


def test_another_clusters_agent_is_not_wiped():
    world = converged(1, 1, k3s_cluster_name="prod").wipe("s1").set(k3s_cluster_name="staging")
    assert "a1: Belongs to the cluster prod" in refused(wiping(world, None), "other-cluster")


def test_a_cluster_is_renamed_by_one_waived_run_with_no_restart():
    world = converged(1, 1).set(k3s_cluster_name="shop")
    refused(world.plan(), "other-cluster")
    assert waves(world.set(k3s_waive="other-cluster").plan(["s1"])) == ["update s1"]
    assert waves(world.run(["s1"]).set(k3s_waive="").plan()) == ["update a1"]


def test_a_cluster_that_has_noted_nothing_takes_the_inventorys_name_with_no_restart():
    world = converged(3, 1)
    for host in world.hosts.values():
        host["unit"]["guarded"] = False
        del host["record"]["ca"]
        for profile in (host["profile"], host["record"]["good"]["profile"], host["record"]["started"]["profile"]):
            del profile["cluster_name"]
    assert waves(world.set(k3s_cluster_name="shop").plan()) == ["update s1, update s2, update s3", "update a1"]
    assert waves(world.run().plan()) == []
    refused(world.set(k3s_cluster_name="other").plan(), "other-cluster")


@pytest.mark.parametrize("name", ["s2", "a1"])
def test_a_node_without_its_disk_is_not_taken_for_a_wiped_one(name):
    world = converged(3, 1).claim(name, "shop/db")
    mount = world.unmount(name)
    assert (
        f"{name}: Was a ready node, but /var/lib/rancher/k3s now holds none of its data. Is its disk mounted?"
        in refused(world.plan(), "missing-data", "delete-data")
    )
    assert waves(world.set(k3s_rejoin=name, k3s_delete_data="shop/db").plan()) == [f"join {name}"]
    mount()
    assert (waves(world.plan()), steps(world.plan())) == ([], {})


def test_a_lone_server_without_its_disk_founds_nothing():
    world = converged(1)
    world.unmount("s1")
    assert "Is the disk with the data mounted?" in refused(world.plan(), "earlier-cluster")


def test_a_server_that_made_an_empty_cluster_by_itself_is_blamed_and_not_its_agent():
    world = converged(1, 1)
    world["s1"]["identity"].update(server_ca=authority("empty"), agent_ca=authority("empty"))
    said = refused(world.plan(), "other-cluster")
    assert said.startswith("s1: /var/lib/rancher/k3s holds another cluster than this host last ran with")
    assert "a1" not in said
    with pytest.raises(KeelsonError, match="Is its disk mounted"):
        back_up(world)
    assert wiping(world, None).problems == []


def test_backups_stop_a_founding_and_nothing_else():
    found = EarlierBackups("/srv/k3s-0a1b2c3d-20270101T000000Z.tar.gz")
    assert found.newest in refused(World(1).plan(earlier_backups=found), "earlier-cluster")
    assert waves(World(1, k3s_waive="earlier-cluster").plan(earlier_backups=found)) == ["create s1"]
    assert waves(converged(1).plan(earlier_backups=found)) == []
    plan = World(1).plan(earlier_backups=EarlierBackups(trouble="no route"))
    assert (waves(plan), plan.findings.warnings[0][-8:]) == (["create s1"], "no route")


def test_rebuilt_machines_found_a_cluster_even_with_a_silent_agent():
    assert waves(converged(1, 1).wipe("s1", "a1").switch_off("a1").plan()) == ["create s1"]


def test_one_machine_that_answers_for_several_hosts_is_refused_before_all_else():
    world = World(3)
    world.hosts["s2"] = world.hosts["s3"] = world["s1"]
    assert "s1, s2, s3: These hosts share the machine ID" in refused(world.plan(["s1"]), "duplicate-machine-id")
    nodes = world.nodes(["s1"])
    for node in nodes:
        node.local = True
    with pytest.raises(KeelsonError, match=r"has 1 problem.*\n- s1, s2, s3: All are reached locally"):
        site.make_plan(nodes, world.request(), world)


def test_a_path_stays_text_in_the_drop_in():
    text = data_guard.render('/srv/a b/%h/$HOME/"q"')
    assert 'RequiresMountsFor="/srv/a b/%%h/$HOME/\\"q\\""' in text
    assert text.endswith("""' "/srv/a b/%%h/$$HOME/\\"q\\"/agent/keelson-data-is-here"\n""")

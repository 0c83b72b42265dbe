"""The workflow that awx/configure.yml makes of a fleet: through awx.awx's modules, and then as AWX would run it."""

import contextlib
import copy
import json

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader

from tests.lab.base import CHECKOUT, TOOLS
from tests.packaging import tools
from tests.packaging.fake_awx import NODES, FakeAwx
from tests.scenarios.driver import flat
from tests.scripted.fleet import Fleet, artifacts
from tests.scripted.living import Shop

SITE = [{"ansible.builtin.import_playbook": str(CHECKOUT / "awx/site.yml")}]
ASK = [
    {
        "hosts": "localhost",
        "gather_facts": False,
        "tasks": [
            {
                "ansible.builtin.set_stats": {
                    "data": {"workflow": "{{ lookup('keelson.k3s._awx', 'workflow') }}"},
                    "aggregate": False,
                }
            }
        ],
    }
]
# Every server is a cluster, unless a group says otherwise.
INVENTORY = {
    "all": {
        "vars": {
            "k3s_cluster_name": "{{ inventory_hostname }}",
            "k3s_stages": ["canary", "unused", "early", "rest"],
            "k3s_stage": "rest",
            # These must not reach the tasks on localhost.
            "ansible_become": True,
            "ansible_become_exe": "/bin/false",
            "ansible_python_interpreter": "/no/python",
        },
        "hosts": {"keeper": None},
    },
    "server": {
        "hosts": {
            "shop-1": {"awx_instance_group": "east"},
            "shop-10": {"awx_instance_group": "west"},
            "shop *": None,
            "lab": {"k3s_stage": "Canary"},
            "mall-1": {"awx_instance_group": "east"},
            "mall-2": None,
            "kiosk": {"k3s_stage": "early", "awx_instance_group": "west"},
        }
    },
    "agent": {"hosts": {"mall-3": None}},
    "mall": {
        "hosts": dict.fromkeys(["mall-1", "mall-2", "mall-3"]),
        "vars": {"k3s_cluster_name": "mall", "k3s_stage": "early"},
    },
}


def inventory_with(**hosts):
    changed = copy.deepcopy(INVENTORY)
    for name, variables in hosts.items():
        host = name.replace("_", "-")
        changed["server"]["hosts"][host] = {**(changed["server"]["hosts"].get(host) or {}), **variables}
    return changed


class Awx(FakeAwx):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.add("organizations", name="Default")
        self.add("inventories", name="edge")
        for name in ("east", "west"):
            self.add("instance_groups", name=name)

    def configure(self, inventory, *options, fails=False, **given):
        given |= {"awx_repository": "https://git.example.org/k3s.git", "awx_image": "ee:1", "awx_inventory": "edge"}
        argv = [TOOLS / "ansible-playbook", CHECKOUT / "awx/configure.yml", "-e", json.dumps(given), *options]
        if inventory:
            (self.folder / "fleet.json").write_text(json.dumps(inventory))
            argv += ["--inventory", "fleet.json"]
        env = {"CONTROLLER_HOST": self.url, "CONTROLLER_OAUTH_TOKEN": "hunter2", "no_proxy": "127.0.0.1"}
        env["ANSIBLE_PIPELINING"] = "true"
        done = tools.as_stranger(argv, self.folder, tools.awx_collections(), env, check=False)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    @property
    def nodes(self):
        return self.nodes_of("rollout")

    @property
    def edges(self):
        return self.edges_of("rollout")

    @property
    def workflows(self):
        return {each["name"].removeprefix("k3s: "): each for each in self.things["workflow_job_templates"]}

    def nodes_of(self, workflow):
        number = self.workflows[workflow]["id"]
        return {node["identifier"]: node for node in self.things[NODES] if node["workflow_job_template"] == number}

    def edges_of(self, workflow):
        return {
            name: sorted(each["identifier"] for each in self.linked(node, "success_nodes"))
            for name, node in self.nodes_of(workflow).items()
        }

    @property
    def site(self):
        return next(each for each in self.things["job_templates"] if each["name"] == "k3s: site")

    def hosts_of(self, name):
        """What Ansible makes of the node's limit."""
        inventory = InventoryManager(DataLoader(), [str(self.folder / "fleet.json")])
        inventory.subset(self.nodes[name]["limit"])
        return sorted(host.name for host in inventory.get_hosts("all"))


@pytest.fixture
def empty(tmp_path):
    with contextlib.closing(Awx(tmp_path)) as awx:
        yield awx


@pytest.fixture(scope="module")
def awx(tmp_path_factory):
    with contextlib.closing(Awx(tmp_path_factory.mktemp("awx"))) as awx:
        awx.configure(INVENTORY, awx_approvals="yes", awx_approval_timeout="2h")
        yield awx


def test_each_job_has_whole_clusters_and_its_instance_group(awx):
    jobs = {name: node for name, node in awx.nodes.items() if node["unified_job_template"] == awx.site["id"]}
    found = {
        name: (awx.hosts_of(name), [each["name"] for each in awx.linked(node, "instance_groups")])
        for name, node in jobs.items()
    }
    assert found == {
        "canary": (["lab"], []),
        "early on east": (["mall-1", "mall-2", "mall-3"], ["east"]),
        "early on west": (["kiosk"], ["west"]),
        "rest on east": (["shop-1"], ["east"]),
        "rest on west": (["shop-10"], ["west"]),
        "rest": (["shop *"], []),
    }


def test_a_stage_opens_when_all_gates_before_it_pass_and_it_is_approved(awx):
    assert awx.edges == {
        "canary": ["approve early"],
        "approve early": ["early on east", "early on west"],
        "early on east": ["approve rest"],
        "early on west": ["approve rest"],
        "approve rest": ["rest", "rest on east", "rest on west"],
        **{name: [] for name in ("rest", "rest on east", "rest on west")},
    }
    assert all(node["all_parents_must_converge"] for node in awx.nodes.values())
    gated = {name for name, node in awx.nodes.items() if node.get("extra_data", {}).get("k3s_stage_gate")}
    assert gated == {"canary", "early on east", "early on west"}
    approval = awx.get(awx.nodes["approve rest"]["unified_job_template"])
    assert (approval["name"], approval["timeout"]) == ("Open the stage rest", 7200)


def test_only_site_runs_side_by_side_and_only_one_rollout_at_a_time(awx):
    workflow = awx.workflows["rollout"]
    assert workflow["name"] not in [each["name"] for each in awx.things["job_templates"]]
    assert (workflow["allow_simultaneous"], workflow["ask_limit_on_launch"]) == (False, False)
    assert [each["variable"] for each in awx.surveys[workflow["id"]]["spec"]] == ["k3s_upgrade"]
    for setting in ("allow_simultaneous", "ask_variables_on_launch", "ask_instance_groups_on_launch"):
        assert [each for each in awx.things["job_templates"] if each[setting]] == [awx.site]


@pytest.mark.long
def test_later_runs_follow_the_inventory_and_leave_no_stale_node(empty):
    empty.configure(INVENTORY, awx_approvals=True)
    before = copy.deepcopy((empty.nodes, empty.edges, empty.site))
    again = empty.configure(INVENTORY, awx_approvals=True)
    assert "changed: " not in again[again.index("TASK [Add the workflow of check") :]
    empty.configure(None)
    turned = inventory_with(kiosk={"awx_instance_group": "east"}, shop_10={"awx_instance_group": "east"})
    turned["all"]["vars"]["k3s_stages"] = "rest, early, canary"
    assert "changed: " in empty.configure(turned, "--check").partition("TASK [Define the nodes]")[2]
    assert (empty.nodes, empty.edges, empty.site) == before

    empty.configure(turned)
    assert empty.edges == {
        "rest on east": ["early on east"],
        "rest": ["early on east"],
        "early on east": ["canary"],
        "canary": [],
    }
    assert empty.hosts_of("rest on east") == ["shop-1", "shop-10"]
    assert "k3s_stage_gate" not in empty.nodes["canary"]["extra_data"]

    empty.configure({"server": {"hosts": {"lab": None}}})
    assert (list(empty.workflows), empty.site["allow_simultaneous"]) == (["review"], False)


@pytest.mark.parametrize(
    ("inventory", "given", "said"),
    [
        (inventory_with(mall_2={"awx_instance_group": "west"}), {}, "is 'east' on mall-1, but 'west' on mall-2"),
        (inventory_with(mall_2={"k3s_stage": "rest"}), {}, "mall: k3s_stage is 'early' on mall-1, mall-3, but"),
        (inventory_with(lab={"k3s_stage": "canry"}), {}, "lab: Is in none of k3s_stages"),
        (inventory_with(lab={"awx_instance_group": ["east", "west"]}), {}, "the name of one instance group"),
        (inventory_with(lab={"awx_instance_group": "north"}), {}, "north, but AWX shows no such instance group"),
        (inventory_with(mall={"k3s_cluster_name": "other"}), {}, "mall is the name of a host and of a group"),
        (INVENTORY, {"k3s_cluster_name": "{{ missing }}"}, "k3s_cluster_name cannot be evaluated"),
        (INVENTORY, {"awx_approvals": "maybe"}, "awx_approvals is 'maybe'"),
        (INVENTORY, {"awx_approvals": True, "awx_approval_timeout": "soon"}, "awx_approval_timeout is 'soon'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_anything_is_made(empty, inventory, given, said):
    assert said in flat(empty.configure(inventory, fails=True, **given))
    assert {kind for kind, things in empty.things.items() if things} == {
        "organizations",
        "inventories",
        "instance_groups",
    }


@pytest.fixture
def fleet(tmp_path):
    shops = [Shop("a", 1, 1).run(), Shop("b").run(), Shop("c").run().set(k3s_stage="canary")]
    shops.append(Shop("d").run().set(k3s_stage="canary", awx_instance_group="west"))
    variables = {"k3s_stages": "canary, rest", "k3s_stage": "rest", "k3s_cluster_batch": 2}
    return Fleet(tmp_path, shops, **variables, k3s_config={"debug": True})


def launch(fleet, workflow, name, earlier=None, **variables):
    """Run a node's job with the variables that AWX gives it."""
    number, node = next(each for each in enumerate(workflow["nodes"]) if each[1]["identifier"] == name)
    extra = {"awx_job_id": number, "awx_workflow_job_id": 99, "awx_shards": workflow["shards"]}
    extra |= {**node["variables"], **(earlier or {})}
    return fleet.run(SITE, f"--limit={node['limit']}", f"--extra-vars={json.dumps(extra)}", **variables)


def test_the_jobs_roll_out_to_the_fleet_and_none_opens_past_one_that_was_lost(fleet):
    workflow = artifacts(fleet.run(ASK))["workflow"]
    first = launch(fleet, workflow, "canary")
    assert (first.failed, first.hosts_of("service.start")) == (False, ["s1-c"]), first.output
    early = launch(fleet, workflow, "rest", artifacts(first))
    assert (early.failed, early.calls) == (True, [])
    assert "Only 1 of the 2 jobs" in flat(early.output)
    second = launch(fleet, workflow, "canary on west")
    last = launch(fleet, workflow, "rest", {**artifacts(first), **artifacts(second)})
    assert (last.failed, sorted(last.hosts_of("service.start"))) == (False, ["a1-a", "s1-a", "s1-b"]), last.output


def test_the_review_is_a_check_an_approval_and_a_run(awx):
    workflow, nodes = awx.workflows["review"], awx.nodes_of("review")
    assert awx.edges_of("review") == {"check": ["approve"], "approve": ["run"], "run": []}
    assert awx.get(nodes["approve"]["unified_job_template"])["timeout"] == 7200
    assert awx.surveys[workflow["id"]]["spec"] == awx.surveys[awx.site["id"]]["spec"]
    assert (nodes["check"]["job_type"], nodes["run"]["job_type"]) == ("check", "run")


@pytest.mark.long
def test_the_reviews_last_job_runs_the_plan_of_its_first_and_none_without_it(awx, tmp_path):
    workflow, nodes = awx.workflows["review"], awx.nodes_of("review")
    fleet = Fleet(tmp_path, [Shop("a").run()], k3s_config={"debug": True})

    def job(name, earlier):
        node = nodes[name]
        assert node["unified_job_template"] == awx.site["id"]
        extra = {"awx_job_id": 1, "awx_workflow_job_id": 2, **earlier, **json.loads(workflow["extra_vars"])}
        options = ["--check"] * (node["job_type"] == "check") + ["--diff"] * node["diff_mode"]
        return fleet.run(SITE, f"--extra-vars={json.dumps(extra)}", *options)

    check = job("check", {})
    assert (check.failed, check.hosts_of("service.start")) == (False, []), check.output
    lost = job("run", {})
    assert (lost.failed, lost.hosts_of("service.start")) == (True, []), lost.output
    run = job("run", artifacts(check))
    assert (run.failed, run.hosts_of("service.start")) == (False, ["s1-a"]), run.output
    assert f"{artifacts(check)['k3s_plan']['digest']}, as approved" in run.output


def test_a_job_refuses_an_inventory_that_has_outgrown_the_workflow(fleet):
    workflow = artifacts(fleet.run(ASK))["workflow"]

    def refusal(workflow=workflow, **variables):
        run = launch(fleet, workflow, "canary", **variables)
        assert (run.failed, run.calls) == (True, []), run.output
        return flat(run.output)

    assert "not set up to the end" in refusal({**workflow, "shards": []})
    assert "k3s_stages has another order" in refusal(k3s_stages="rest, canary")
    del fleet.shops["d"]
    assert not launch(fleet, workflow, "canary").failed
    fleet.shops["e"] = Shop("e")
    fleet["a"].add("a2-a")
    fleet["b"].set(k3s_stage="canary")
    assert "s1-b, a2-a, s1-e: Is new to the workflow" in refusal()

"""The plan's file: its steps and diffs, and that text stays text in its Markdown."""

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import report
from ansible_collections.keelson.k3s.plugins.plugin_utils.review import document, markdown
from ansible_collections.keelson.k3s.plugins.plugin_utils.review.proposal import Proposal
from markdown_it import MarkdownIt

from tests.unit.plan.world import World, converged
from tests.unit.review.test_digest import proposed


def file_of(proposal, problem=""):
    return document.whole([document.part("site", "a1", [document.Entry("k3s", proposal, problem=problem)])])


def test_the_steps_are_in_the_order_in_which_they_happen():
    plan = file_of(proposed(converged(1, 1).set(k3s_version="v1.32.13+k3s1")))
    turn = ["lifecycle.drain", "restart", "lifecycle.uncordon", "lifecycle.wait_for_workloads"]
    assert [(each["host"], each["batch"], each["action"]) for each in plan["steps"]] == [
        ("s1", None, "backups.take_local"),
        *(("s1", 1, action) for action in turn),
        *(("a1", 2, action) for action in turn),
    ]


def test_the_batches_are_those_of_the_printed_table():
    world = World(3, 2)
    numbers = {host: str(each["number"]) for each in file_of(proposed(world))["batches"] for host in each["hosts"]}
    assert numbers == {row["node"]: row["batch"] for row in report.rows(world.plan())}


def test_the_same_change_of_many_hosts_stands_once_without_their_own_lines():
    world = converged(1, 3).set(k3s_agent_config={"debug": True}).set("a3", k3s_agent_config={"v": 2})
    same, other = file_of(proposed(world))["diffs"]
    assert (same["title"], same["hosts"], other["hosts"]) == ("/etc/rancher/k3s/config.yaml", ["a1", "a2"], ["a3"])
    assert same["diff"] == '+debug: true\n server: "https://192.0.2.1:6443"\n token: "***"\n'


def test_a_change_keeps_the_name_of_its_object_however_far_above():
    def change(name):
        before = f"# Deployment {name}\nspec:\n template:\n  spec:\n   containers:\n   - image: old\n"
        return {"after_header": "objects", "before": before, "after": before.replace("old", "new")}

    found = document.diffs([("s1", change("shop")), ("s2", change("wiki")), ("s3", change("shop"))])
    assert [(each["diff"].split()[2], each["hosts"]) for each in found] == [("shop", ["s1", "s3"]), ("wiki", ["s2"])]


@pytest.mark.parametrize(
    "written",
    [
        "a | b `c` ``` <img src=x> <!-- &amp; *d* _e_ k3s_f ~~g~~ [h](i) ![j](k) $l$ \\",
        "# heading",
        "- item",
        "1. item",
        "> quote",
        "---",
        "@team and #12 and !13 `",
    ],
)
def test_text_stays_text(written):
    proposal = Proposal(str, warnings=[{"message": written, "hosts": []}])
    proposal.add_work(written, "action", written, [])
    proposal.add_loss(written, "gone")
    proposal.diffs.append((written, {"after_header": written, "before": "```\n", "after": f"```\n````\n{written}\n"}))
    tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(markdown.render(file_of(proposal, f"```\n{written}")))
    )
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} <= {"text", "code_inline"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert (texts.count(written), f"{written}: gone" in texts, f"On {written}:" in texts) == (4, True, True)
    fences = [token.content for token in tokens if token.type == "fence"]
    assert fences == [f"```\n{written}\n", f" ```\n+````\n+{written}\n"]
    assert [child for children in inline for child in children if child.type == "text" and "@" in child.content] == []


def test_control_characters_are_spelt_out():
    proposal = Proposal(str, diffs=[("s1", {"after_header": "a\udcff", "before": "", "after": "b\r\x1b\u202ec"})])
    assert "+b\\r\\x1b\\u202ec\n" in markdown.render(file_of(proposal)).encode().decode()

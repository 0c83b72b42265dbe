"""Follows a page of the manual as a reader does, on the hosts of a `World`."""

import hashlib
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from ansible_collections.keelson.k3s.plugins.module_utils.node.verify.verdict import COLUMNS
from ansible_collections.keelson.k3s.plugins.plugin_utils.model import findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import report
from markdown_it import MarkdownIt

from tests.lab.base import CHECKOUT
from tests.scripted import play, without_reminders
from tests.unit.backup.conftest import pack, write_sqlite
from tests.unit.plan.world import World

PREFIX = "ansible-playbook -i inventory.yml "


class Command(NamedTuple):
    playbook: str
    options: list


class Hosts(World):
    def __init__(self, inventory):
        super().__init__(servers=0, **inventory["all"]["vars"])
        for name, given in {**inventory["server"]["hosts"], **inventory["agent"]["hosts"]}.items():
            self.set(name, **given).add(name)

    def address(self, name):
        return self.moved.get(name) or self.host_variables[name]["ansible_host"]

    def _survey(self, name):
        """k3s's one CoreDNS pod is on the first server."""
        survey, dns = super()._survey(name), {"nodes": self.servers[:1], "spare": False}
        return {**survey, "cluster": {**survey["cluster"], "dns": dns}} if survey["cluster"] else survey


def blocks(page, *kinds):
    tokens = MarkdownIt().parse((CHECKOUT / page).read_text())
    return [(token.info, token.content) for token in tokens if token.type == "fence" and token.info in kinds]


def commands(script):
    lines = (shlex.split(line.removeprefix(PREFIX), True) for line in script.splitlines() if line.startswith(PREFIX))
    return [Command(Path(path).stem, options) for path, *options in lines]


def by_planner(world, command):
    """The tables of site.yml as its planner gives them, or None for another playbook."""
    if command.playbook != "site":
        return None
    plan = world.plan()
    if plan.findings.problems:
        return findings.refusal(plan.findings.problems)
    rows = report.rows(plan)
    work = [[row[key] for key in ("node", "role", "version", "batch", "planned")] for row in rows if row["planned"]]
    done = [[row["node"], row["role"], row["version"], row["done"] or "nothing to do"] for row in rows]
    tables = {("NODE", "ROLE", "VERSION", "BATCH", "PLAN"): work, ("NODE", "ROLE", "VERSION", "DONE"): done}
    tables["NODE", "ROLE", "VERSION", "WOULD"] = [[*row[:3], row[4]] for row in work]
    return "\n".join([*plan.findings.warnings, *(report.table(*each) for each in tables.items())])


def by_playbook(folder):
    """Return the like of `by_planner` that runs the real playbook. Only the nodes' replies are scripted."""
    bundle = pack(folder / "bundle", write_sqlite(folder / "state.db"))

    def run(world, command):
        release = folder / "releases" / world.variables["k3s_version"]
        release.mkdir(parents=True, exist_ok=True)
        (release / "k3s").write_text(release.name)
        (release / "sha256sum-amd64.txt").write_text(f"{hashlib.sha256(release.name.encode()).hexdigest()}  k3s\n")
        offline = ["-e", f"k3s_airgap_dir={release.parent}", "-e", "k3s_airgap_images=false"]
        seen = {name: dict.fromkeys(COLUMNS, True) for name in sorted(world.hosts)}
        replies = {
            "binary.missing_files": {"names": ["k3s"]},
            "bundling.export": {"path": str(bundle)},
            "verify.run": {"results": seen, "image": "busybox", "problems": []},
        }
        if command.playbook == "backup":
            world.claim("agent-1", "default/data-clock-0")
            copy = {"snapshot": "0" * 64, "how": "paused", "pause": 0.9, "bytes": 4096, "files": 1}
            taken = {
                "copies": {"default/data-clock-0": copy},
                "failures": {},
                "no_folder": [],
                "spare": [],
                "warnings": [],
            }
            replies |= {"restic.find": {"program": "restic", "python": sys.executable}, "taking.take": taken}
        done = play(world, folder, command.playbook, *command.options, *offline, replies=dict.fromkeys(seen, replies))
        assert done.failed == (command.playbook == "site" and bool(world.plan().findings.problems)), done.output
        return without_reminders(done.output)

    return run


def shows(output, quoted, whole):
    """Whether `quoted` is the `whole` output, or else whether its tables and refusals are in it.

    `...` stands for any part of a line. White space, times, the count of changes and which agent is first do not count.
    """

    def plain(text):
        text = re.sub(r"\b(in|after) (\d+ min )?\d+ s\b", r"\1 TIME", text)
        return " ".join(re.sub(r"changed=[1-9]\d*|agent-\d(?=: joined)", "SOME", text).split())

    def pattern(text):
        return r".{0,200}?".join(map(re.escape, plain(text).split("...")))

    if whole:
        return bool(re.fullmatch(pattern(quoted), plain(output)))
    paragraphs = re.sub(r"(?m)^.* (in|after) \d.*\n", "", quoted).split("\n\n")
    return all(re.search(pattern(each), plain(output)) for each in paragraphs)

"""A job through ansible-runner, laid out as AWX lays it out."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.lab.base import TOOLS
from tests.packaging.tools import copy_of_checkout

# Some of what AWX adds to every job's extra variables.
JOB_VARIABLES = {"awx_job_id": 7, "awx_job_launch_type": "manual", "awx_job_template_name": "k3s: site"}


@dataclass
class Job:
    returncode: int
    output: str
    events: list

    @property
    def stats(self):
        (last,) = (event["event_data"] for event in self.events if event["event"] == "playbook_on_stats")
        return last

    @property
    def artifacts(self):
        return self.stats["artifact_data"]

    def leaks(self, secrets):
        """AWX stores every event whole, and shows it to whoever may see the job."""
        stored = self.output + json.dumps(self.events, ensure_ascii=False)
        return [secret for secret in secrets if secret in stored]


def launch(run, folder: Path, playbook, inventory, answers, *options):
    """Start the job by `run`: in a fresh copy of the project, with an empty home and no terminal."""
    project = copy_of_checkout(folder / "project")
    for name in ("env", "home", "inventory"):
        (folder / name).mkdir()
    (folder / "inventory/hosts.yml").write_text(yaml.safe_dump(inventory))
    (folder / "env/extravars").write_text(json.dumps({**JOB_VARIABLES, **answers}))
    (folder / "env/cmdline").write_text(" ".join(options))
    env = {
        "PATH": f"{TOOLS}{os.pathsep}{os.defpath}",
        "HOME": str(folder / "home"),
        "ANSIBLE_CONFIG": str(project / "ansible.cfg"),
        # AWX sets its own, which hides the one in ansible.cfg.
        "ANSIBLE_COLLECTIONS_PATH": str(folder / "requirements_collections"),
    }
    argv = ["env", "-i", *(f"{name}={value}" for name, value in env.items()), "LANG=C.UTF-8", TOOLS / "ansible-runner"]
    argv += ["run", folder, "--playbook", playbook, "--ident", "job"]
    done = run(argv, check=False, cwd=folder, start_new_session=True, timeout=600)
    events = [json.loads(path.read_text()) for path in folder.glob("artifacts/job/job_events/*.json")]
    return Job(done.returncode, done.stdout + done.stderr, events)

"""`make release`: write the changelog and record the promises of galaxy.yml's version. Run again, it redoes both."""

import datetime
import sys

import yaml

from tests.lab.base import CHECKOUT, run
from tests.packaging import changelog, public_names, releases
from tests.packaging.releases import VERSION


def git(*words):
    return run(["git", "-C", CHECKOUT, *words]).stdout.strip()


def main():
    if changed := git("status", "--short", "plugins", "roles", "playbooks"):
        sys.exit(f"The release's commit would lack these changes. Commit them first.\n{changed}")
    changelog.fold(CHECKOUT, VERSION, datetime.date.today().isoformat())
    (CHECKOUT / "CHANGELOG.md").write_text(changelog.text(CHECKOUT))
    added = sorted(public_names.current() - releases.names(before=VERSION))
    (releases.FOLDER / f"{VERSION}.txt").write_text("".join(f"{name}\n" for name in added))
    commit = git("rev-parse", "--short", "HEAD")
    releases.COMMITS.write_text(yaml.safe_dump({**releases.commits(), VERSION: commit}, explicit_start=True))
    print(f"{VERSION} has {len(added)} new lines of names, and the stored formats of {commit}. Commit the result.")


if __name__ == "__main__":
    main()

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps files with credentials out of the git work tree's commits, if they are written into one."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

from ansible.utils.display import Display

_SECONDS = 30
# These would point git at another repository than the file's, as in a hook.
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def keep_out(path: str, like: str = "") -> None:
    """See that `git add -A` cannot take the file, which need not exist yet, and say what was done.

    `like` is a pattern of git's that matches the file's name and those of its successors, for one rule to serve all.
    """
    file = Path(os.path.realpath(path))
    folder = next(each for each in file.parents if os.path.isdir(each))
    top = _git(folder, "rev-parse", "--show-toplevel")
    if not top:
        return
    root = Path(os.path.realpath(top))
    if not file.is_relative_to(root):
        return
    inside = file.relative_to(root)
    trouble = ""
    if not _is_ignored(root, inside):
        rules = root / (_git(root, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude")
        rule = "/" + "/".join([*map(_literal, inside.parent.parts), like or _literal(inside.name)])
        try:
            _append(rules, rule)
        except OSError as error:
            trouble = f"{rules} cannot be written ({error.strerror}). Add {rule} to .gitignore."
        else:
            if _is_ignored(root, inside):
                Display().display(f"{file} holds credentials, so git now ignores it: {rule} was added to {rules}.")
            else:
                trouble = "a rule with `!` in a .gitignore lets it in. Remove that rule."
    if _git(root, "--literal-pathspecs", "ls-files", "--", str(inside)):
        trouble = f"git tracks it. Run `git rm --cached {inside}` in {root}. Earlier commits keep what it held."
    if trouble:
        Display().warning(f"{file} holds credentials, and `git add -A` can take it, since {trouble}")


def _is_ignored(root: Path, inside: Path) -> bool:
    return _git(root, "check-ignore", "--no-index", "--quiet", "--", f"./{inside}") is not None


def _literal(name: str) -> str:
    return re.sub(r"([\\*?\[ ])", r"\\\1", name).replace("\n", "?")


def _append(rules: Path, rule: str) -> None:
    rules.parent.mkdir(exist_ok=True)
    present, line = rules.read_bytes() if rules.exists() else b"", os.fsencode(rule)
    if line not in present.splitlines():
        with rules.open("ab") as file:
            file.write((b"\n" if present and not present.endswith(b"\n") else b"") + line + b"\n")


def _git(folder: Path, *arguments: str) -> str | None:
    """Return git's output, or None if it fails or is not installed."""
    environment = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")

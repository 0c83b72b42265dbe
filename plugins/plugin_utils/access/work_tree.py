# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps files with credentials out of the git work tree's commits, if they are written into one."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from pathlib import Path

from ...module_utils.errors import KeelsonError
from . import terminal

CHECK = "tracked-credentials"
_SECONDS = 30
# These would point git at another repository than the file's, as in a hook.
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def exposure(path: str) -> str | None:
    """Say why keep_out() could not keep git from taking the file, and what to do. Nothing is changed."""
    root, inside = _locate(path)
    if not root:
        return None
    if _git(root, "--literal-pathspecs", "ls-files", "--", str(inside)):
        command = shlex.join(["git", "-C", str(root), "rm", "--cached", "--", str(inside)])
        trouble = f"git tracks it. Run `{command}`. Earlier commits keep what it held."
    elif _is_ignored(root, inside):
        return None
    elif letting_in := _rule_that_lets_in(root, inside):
        source, rule = letting_in
        trouble = f"a rule lets it in. Remove the rule `{rule}` from {root / source}, or name another place."
    elif not _is_writable(rules := _own_rules(root)):
        trouble = f"{rules} cannot be written. Add {_rule_for(inside)} to .gitignore."
    else:
        return None
    return f"{root / inside} is to hold credentials, and `git add -A` would take it, since {trouble}"


def keep_out(path: str, like: str = "") -> None:
    """Have git ignore the file, which need not exist yet, and say so. The plan has refused any exposure().

    `like` is a pattern of git's that matches the file's name and those of its successors, for one rule to serve all.
    """
    root, inside = _locate(path)
    if not root or _is_ignored(root, inside) or exposure(path):
        return
    rules, rule = _own_rules(root), _rule_for(inside, like)
    try:
        _append(rules, rule)
    except OSError as error:
        raise KeelsonError(f"Could not write {rules}: {error.strerror}. Add {rule} to .gitignore.") from None
    terminal.show(f"{root / inside} holds credentials, so git now ignores it: {rule} was added to {rules}.")


def _locate(path: str) -> tuple[Path | None, Path]:
    """Return the top of the file's work tree, if it is in one, and its path from there."""
    file = Path(os.path.realpath(os.path.expanduser(path)))
    top = _git(next(each for each in file.parents if os.path.isdir(each)), "rev-parse", "--show-toplevel")
    root = Path(os.path.realpath(top)) if top else None
    return (root, file.relative_to(root)) if root and file.is_relative_to(root) else (None, file)


def _own_rules(root: Path) -> Path:
    return root / (_git(root, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude")


def _rule_for(inside: Path, like: str = "") -> str:
    return "/" + "/".join([*map(_literal, inside.parent.parts), like or _literal(inside.name)])


def _rule_that_lets_in(root: Path, inside: Path) -> tuple[str, str] | None:
    """Return the file and the text of a rule with `!` that outranks any of ours, as those of a .gitignore do."""
    said = _git(root, "-c", "core.quotePath=false", "check-ignore", "--no-index", "--verbose", "--", f"./{inside}")
    found = re.match(r"((?:[^/].*/)?\.gitignore):\d+:(!.*)\t", said or "")
    return (found[1], found[2]) if found else None


def _is_writable(file: Path) -> bool:
    nearest = next(each for each in (file, *file.parents) if os.path.exists(each))
    return os.access(nearest, os.W_OK) and os.path.isdir(nearest) != (nearest == file)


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

"""`make test` and its parts: run every check, even after one fails, then show the times and the count."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from . import machine
from .base import CHECKOUT, IN_CI, TOOLS, LabError, locked, run
from .release import release

BEGAN = time.monotonic()
LINTERS = {
    "ruff check": ["ruff", "check"],
    "ruff format": ["ruff", "format", "--check"],
    "mypy": ["mypy"],
    "import-linter": ["lint-imports", "--no-cache"],
    "ansible-lint": ["ansible-lint"],
}
# They start Ansible, which takes seconds each time.
_PLAYS = [
    f"tests/unit/test_{name}.py"
    for name in ("brief", "executor", "fleets", "hooks", "inspection", "layouts", "stepwise_run")
]
# The tests that need no lab. The first two need no download either; the backups' tests start a real S3 server.
FOLDERS = {
    "unit": ["tests/unit", *(f"--ignore={path}" for path in ("tests/unit/backup", *_PLAYS))],
    "plays": [*_PLAYS, "tests/docs", "tests/lab"],
    "api": ["tests/api", "tests/arguments", "tests/unit/backup"],
    "packaging": ["tests/packaging"],
}
# With three servers, `roles` and the scenarios cover most of what `ha` does.
LONG_SCENARIOS = ("ha",)
ENVIRONMENT = {
    # Without cached bytecode, every run of Ansible and pytest compiles its code anew.
    **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
    "PATH": f"{TOOLS}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
    "KEELSON_LAB": os.environ.get("KEELSON_LAB") or "test",  # not the lab of `make cluster`
    # While it waits for a host, Ansible looks a thousand times a second, which takes a tenth of a core.
    "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.01",
}


@dataclass
class Result:
    name: str
    passed: int = 0
    failed: int = 0
    seconds: float = 0
    left_out: str = ""


def run_command(name: str, argv: list[str], log: IO[str] | None = None) -> Result:
    """With a `log`, the command writes there, and gives way to the lab, whose tests have time limits."""
    print(f"\n=== {name}", file=log, flush=True)
    began = time.monotonic()
    # Ansible refuses to start on streams that do not block, as some CI runners' are.
    for stream in (sys.stdout, sys.stderr):
        os.set_blocking(stream.fileno(), True)
    streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
    failed = subprocess.run(["nice", *argv] if log else argv, cwd=CHECKOUT, env=ENVIRONMENT, **streams).returncode != 0
    return Result(name, int(not failed), int(failed), time.monotonic() - began)


def run_pytest(*args: str, name: str = "pytest", log: IO[str] | None = None) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        result = run_command(name, ["pytest", "-q", "-ra", "--durations=40", f"--junitxml={report}", *args], log)
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    outcomes = [{child.tag for child in case} & {"failure", "error", "skipped"} for case in cases]
    result.passed = outcomes.count(set())
    result.failed = max(result.failed, sum(bool(outcome - {"skipped"}) for outcome in outcomes))
    skips = [skip.get("message", "") for case in cases for skip in case.iter("skipped")]
    if skips:
        result.left_out = f"{len(skips)} tests ({'; '.join(sorted(set(skips)))})"
    return result


def run_scenario(name: str) -> Result:
    if reason := machine.unavailable():
        return Result(f"molecule {name}", failed=int(IN_CI), left_out=f"the whole scenario ({reason})")
    return run_command(f"molecule {name}", ["molecule", "test", "--scenario-name", name])


def prepare_lab() -> Result:
    """Do all downloading now, since nothing in the lab can, and clear up after a run that was killed."""
    print("\n=== prepare the lab", flush=True)
    began = time.monotonic()
    result = Result("prepare the lab")
    try:
        machine.prepare()
        run([sys.executable, "-m", "tests.lab", "down"], cwd=CHECKOUT, env=ENVIRONMENT)
        found = release()
        print(f"k3s {found.version} from {found.folder}")
        if not found.is_standin:
            ENVIRONMENT["K3S_RELEASE"] = str(found.folder)  # a channel may move between two parts
            if older := os.environ.get("K3S_OLDER_RELEASE"):
                ENVIRONMENT["K3S_OLDER_RELEASE"] = str(release(older).folder)
    except LabError as error:
        print(error)
        result.failed = 1
    result.seconds = time.monotonic() - began
    return result


def summary(results: list[Result]) -> str:
    lines = []
    for result in results:
        verdict = "FAILED" if result.failed else "left out" if result.left_out and not result.passed else "ok"
        lines.append(f"{result.name:18}{result.seconds:6.0f} s  {verdict}")
    lines.append(f"{'in all':18}{time.monotonic() - BEGAN:6.0f} s")
    lines += [f"Left out of {result.name}: {result.left_out}" for result in results if result.left_out]
    lines.append(f"{sum(r.passed for r in results)} passed, {sum(r.failed for r in results)} failed")
    return "\n".join(lines)


def selecting(marks: str, parts: list[str]) -> tuple[str, str]:
    return "-m", marks if "long" in parts else f"{marks} and not long"


def without_lab(parts: list[str], log: IO[str] | None = None) -> list[Result]:
    results = [run_command(name, argv, log) for name, argv in LINTERS.items()] if "lint" in parts else []
    for part, folders in FOLDERS.items():
        if part in parts:
            results.append(run_pytest(*selecting("not lab", parts), *folders, name=f"pytest {part}", log=log))
    return results


def in_lab(parts: list[str]) -> list[Result]:
    results = []
    with contextlib.ExitStack() as stack:
        if not machine.unavailable():
            stack.enter_context(locked("checks"))  # two checkouts would use the same lab names
            results.append(prepare_lab())
        if "lab" in parts:
            results.append(run_pytest(*selecting("lab", parts), name="pytest in the lab"))
        names = [path.parent.name for path in sorted(CHECKOUT.glob("molecule/*/molecule.yml")) if "molecule" in parts]
        return results + [run_scenario(name) for name in names if "long" in parts or name not in LONG_SCENARIOS]


def main(parts: list[str]) -> int:
    if "molecule" in parts or "lab" in parts:
        # The lab's tests spend much of their time waiting, so the others run meanwhile.
        with tempfile.TemporaryFile("a+") as log, ThreadPoolExecutor(1) as pool:
            meanwhile = pool.submit(without_lab, parts, log)
            results = in_lab(parts)
            results[:0] = meanwhile.result()
            log.seek(0)
            print(log.read())
    else:
        results = without_lab(parts)
    print(f"\n{summary(results)}")
    return int(any(result.failed for result in results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Folds the fragments into changelogs/changelog.yaml, and writes CHANGELOG.md from that.

antsibull-changelog's own Markdown is full of tags and escapes, and it sorts a section by the alphabet.
"""

import re
import textwrap

import yaml

from tests.docs.roles import Dumper
from tests.packaging.releases import number

DATA, SUMMARY = "changelogs/changelog.yaml", "release_summary"
_WIDTH = 120


class _Dumper(Dumper):
    def choose_scalar_style(self):
        """Keep a summary's lines, and fold a long entry."""
        text = self.event.value
        return "|" if "\n" in text else ">" if len(text) > 90 else super().choose_scalar_style()


def _load(path):
    return yaml.safe_load(path.read_text())


def fold(root, version, date):
    """Move each fragment's entries to the end of their sections in that release."""
    data, titles = _load(root / DATA), _titles(root)
    release = data["releases"].setdefault(version, {"release_date": date, "changes": {}})
    release["release_date"], changes = date, release["changes"]
    fragments = sorted((root / "changelogs/fragments").glob("[!.]*"))
    for path in fragments:
        for section, given in _load(path).items():
            if section == SUMMARY:
                changes[SUMMARY] = f"{changes.get(SUMMARY, '').strip()}\n\n{given.strip()}\n".lstrip()
            elif section in titles and isinstance(given, list) and all(isinstance(each, str) for each in given):
                changes.setdefault(section, []).extend(" ".join(each.split()) for each in given)
            else:
                raise SystemExit(f"{path} has `{section}`. Give a list of texts under one of {', '.join(titles)}.")
    (root / DATA).write_text(yaml.dump(data, Dumper=_Dumper, sort_keys=False, explicit_start=True, width=100))
    for path in fragments:
        path.unlink()


def _titles(root):
    return dict(_load(root / "changelogs/config.yaml")["sections"])


def _wrapped(text, first="", rest=""):
    """No line breaks inside code, where the next line might begin like an item of a list."""
    words = re.sub(r"``(.+?)``", lambda code: f"`{code[1].replace(' ', chr(0))}`", " ".join(text.split()))
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(words, _WIDTH, initial_indent=first, subsequent_indent=rest, **options).replace("\0", " ")


def _paragraph(text):
    if not re.match(r"\d+\. ", text):
        return _wrapped(text)
    steps = re.split(r"(?m)^\d+\. ", text)[1:]
    return "\n".join(_wrapped(step, f"{n}. ", " " * len(f"{n}. ")) for n, step in enumerate(steps, 1))


def text(root):
    parts, releases = ["# Changelog"], _load(root / DATA)["releases"]
    for version in sorted(releases, key=number, reverse=True):
        changes = releases[version]["changes"]
        parts.append(f"## {version} ({releases[version]['release_date']})")
        parts += map(_paragraph, filter(None, changes.get(SUMMARY, "").strip().split("\n\n")))
        for section, title in _titles(root).items():
            if section in changes:
                parts += [f"### {title}", "\n".join(_wrapped(each, "- ", "  ") for each in changes[section])]
    return "\n\n".join(parts) + "\n"

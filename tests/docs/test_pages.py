"""The manual's links, quoted messages and names are those of today's code."""

import re
from functools import cache

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import TABLE
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import WAIVABLE
from markdown_it import MarkdownIt

from tests.docs import reference, sources
from tests.lab.base import CHECKOUT


def text_of(page):
    return (CHECKOUT / page).read_text()


def first_cells(text):
    """What is in code style in the first column of the tables."""
    return [code for cell in re.findall(r"(?m)^\| (`.*?) \|", text) for code in re.findall(r"`([^`]+)`", cell)]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    inline = (child for token in tokens(page) for child in token.children or [])
    return [child.attrs["href"] for child in inline if child.type == "link_open"]


def anchors(page):
    """As GitHub makes them."""
    titles = (after.content for token, after in zip(tokens(page), tokens(page)[1:]) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = (page.parent / path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", sources.PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_resolve(page):
    assert [link for link in links(page) if "://" not in link and not resolves(page, link)] == []


def test_the_readme_leads_to_every_page_and_names_every_playbook():
    linked = {link.partition("#")[0] for link in links(CHECKOUT / "README.md")}
    assert {f"docs/{page.name}" for page in CHECKOUT.glob("docs/*.md")} - linked == set()
    assert [
        path.stem for path in CHECKOUT.glob("playbooks/[!_]*.yml") if f"`{path.stem}`" not in text_of("README.md")
    ] == []


def test_the_reference_is_current():
    written = {path.name: path.read_text() for path in reference.FOLDER.glob("*.md")}
    assert written == reference.pages(), "Run: .venv/bin/python -m tests.docs.reference"


def test_every_message_in_troubleshooting_is_in_the_code():
    messages = first_cells(text_of("docs/troubleshooting.md"))
    patterns = {each: re.compile(".*".join(re.escape(part.strip()) for part in each.split("..."))) for each in messages}
    assert messages
    assert [each for each, pattern in patterns.items() if not any(map(pattern.search, sources.strings()))] == []


def test_every_check_that_can_be_waived_is_listed():
    plans = text_of("docs/inventory.md").partition("## Waiving a check")[2].partition("\n## ")[0]
    keys = text_of("docs/configuration.md").partition("## Checks")[2].partition("\n## ")[0]
    assert set(first_cells(plans + keys)) == WAIVABLE


def test_every_variable_is_explained_in_the_manual():
    named = {name for page in CHECKOUT.glob("docs/*.md") for name in re.findall(r"\w+", page.read_text())}
    assert {name for name in TABLE if name.startswith("k3s_")} - named == set()


def test_the_manual_sets_no_variable_that_is_not_read():
    """The page on migration has other tools' variables too."""
    texts = (page.read_text() for page in sources.PAGES if page.name != "migration.md")
    settings = {name for text in texts for name in re.findall(r"(?<![\w.])(k3s_\w+)(?:: |=)", text)}
    assert settings
    of_awx = {name for path in CHECKOUT.glob("awx/**/*.yml") for name in re.findall(r"{{ (k3s_\w+)", path.read_text())}
    assert settings - set(TABLE) - of_awx == set()


def test_every_playbook_that_the_manual_runs_exists():
    named = {name for page in sources.PAGES for name in re.findall(r" (playbooks/[a-z_]+\.yml)", page.read_text())}
    assert named
    assert [name for name in named if not (CHECKOUT / name).is_file()] == []

"""The longer recipes of the manual, for the tests that follow them."""

import textwrap

from tests.docs.reader import blocks

PAGE = "docs/recipes.md"


def hand_over():
    """Return the scripts that fetch an entry's file, that remove its marks, and that have k3s let go of a chart."""
    return [textwrap.dedent(text) for _, text in blocks(PAGE, "sh") if "shop" in text]


def write_role(folder):
    """Write each file that begins with its path, and return the scenario's inventory."""
    for text in (text for _, text in blocks(PAGE, "yaml") if text.startswith("# ")):
        path = folder / text.partition("\n")[0].removeprefix("# ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder / "molecule/default/inventory.yml"

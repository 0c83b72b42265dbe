"""What the manual is held against: the modules' documentation, the roles' specs, and the text of the code."""

import ast
from functools import cache

import yaml

from tests.lab.base import CHECKOUT

MODULES = sorted(path.stem for path in CHECKOUT.glob("plugins/modules/[!_]*.py"))
ROLES = sorted(path.parents[1].name for path in CHECKOUT.glob("roles/*/meta/argument_specs.yml"))
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md"), *CHECKOUT.glob("examples/*.md")])


def load(path):
    return yaml.safe_load((CHECKOUT / path).read_text())


def blocks(path):
    """A plugin's DOCUMENTATION, EXAMPLES and RETURN, as text."""
    return {
        node.targets[0].id: node.value.value
        for node in ast.walk(ast.parse((CHECKOUT / path).read_text()))
        if isinstance(node, ast.Assign)
        and getattr(node.targets[0], "id", "") in ("DOCUMENTATION", "EXAMPLES", "RETURN")
    }


def listed(value):
    return value if isinstance(value, list) else [value] if value else []


def module(name):
    """Its documentation with the fragments merged in, and its `examples` and `returns`."""
    own = blocks(f"plugins/modules/{name}.py")
    found = yaml.safe_load(own["DOCUMENTATION"])
    for fragment in listed(found.get("extends_documentation_fragment")):
        shared = yaml.safe_load(blocks(f"plugins/doc_fragments/{fragment.rpartition('.')[2]}.py")["DOCUMENTATION"])
        found["options"] = {**found["options"], **shared["options"]}
        found["requirements"] = found.get("requirements", []) + shared.get("requirements", [])
    return {**found, "examples": own["EXAMPLES"].strip(), "returns": yaml.safe_load(own["RETURN"])}


def role(name):
    return load(f"roles/{name}/meta/argument_specs.yml")["argument_specs"]["main"]


@cache
def strings():
    """Every string in the plugins' code. A NUL stands for each value that an f-string fills in."""
    found = set()
    for path in CHECKOUT.glob("plugins/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.JoinedStr):
                found.add("".join(part.value if isinstance(part, ast.Constant) else "\0" for part in node.values))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.add(node.value)
    return found

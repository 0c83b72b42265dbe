"""Read the command line, config.yaml, its drop-ins and the environment, with k3s's quirks."""

from __future__ import annotations

import os
import pkgutil
import re
import time
from collections import namedtuple
from pathlib import Path

import yaml

from .runtime import MINOR, Fatal, log

Flag = namedtuple("Flag", "names type commands variable first last secret")
_ROWS = [line.split() for line in pkgutil.get_data(__package__, "flags.txt").decode().splitlines()[1:]]
FLAGS = [Flag(row[0].split(","), *row[1:]) for row in _ROWS if int(row[4]) <= MINOR <= int(row[5])]
TRUE, FALSE = ("1", "t", "T", "true", "True", "TRUE"), ("0", "f", "F", "false", "False", "FALSE")
SYNTAX = {
    "bool": "|".join(TRUE + FALSE),
    "int": r"[-+]?\d+",
    "duration": r"[-+]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)",
}


def _text(node):
    """Print a YAML 1.1 value as Go does after decoding it."""
    if isinstance(node, yaml.MappingNode):
        return "[" + " ".join(f"{{{_text(key)} {_text(value)}}}" for key, value in node.value) + "]"
    if isinstance(node, yaml.SequenceNode):
        return _text(node.value[0]) if node.value else ""
    text, digits = node.value, node.value.replace("_", "")
    if node.style:
        return text.strip()
    if text in ("", "~", "null", "Null", "NULL"):
        return ""
    for result, words in (("true", ("y", "yes", "on", "true")), ("false", ("n", "no", "off", "false"))):
        if any(text in (word, word.title(), word.upper()) for word in words):
            return result
    if text[0] not in "+-.0123456789":
        return text
    if re.fullmatch(r"[-+]?0[0-7]+", digits):
        return str(int(digits, 8))
    if re.fullmatch(r"[-+]?(0|[1-9]\d{0,17}|0x[0-9a-fA-F]{1,15}|0b[01]+|0o[0-7]+)", digits):
        return str(int(digits, 0))
    if re.fullmatch(r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?", digits):
        return repr(float(digits)).removesuffix(".0")
    return text


def _file_arguments(path):
    drop_ins = Path(f"{path}.d")
    files = [path] if path.exists() else []
    if drop_ins.is_dir():
        files += sorted(f for f in drop_ins.iterdir() if f.suffix.lower() in (".yaml", ".yml") and not f.is_dir())
    merged = {}
    for file in files:
        try:
            root = next(yaml.compose_all(file.read_bytes(), yaml.SafeLoader), None)
        except yaml.YAMLError as error:
            raise Fatal(f"yaml: {' '.join(str(error).split())}") from error
        if root is None or root.tag.endswith(":null"):
            continue
        if not isinstance(root, yaml.MappingNode):
            raise Fatal("yaml: unmarshal errors: cannot unmarshal into yaml.MapSlice")
        for key, node in root.value:
            name = _text(key)
            values = [_text(item) for item in (node.value if isinstance(node, yaml.SequenceNode) else [node])]
            if name.endswith("+"):
                merged.setdefault(name[:-1], []).extend(values)
            elif name != "<<":
                merged[name] = values
    return [(name, value) for name, values in merged.items() for value in values]


def _command_arguments(words, known):
    pairs, words = [], list(words)
    while words and words[0].startswith("-"):
        name, equals, value = words.pop(0).lstrip("-").partition("=")
        if not equals and name in known:
            if known[name].type != "bool" and not words:
                raise Fatal(f"flag needs an argument: -{name}")
            value = "true" if known[name].type == "bool" else words.pop(0)
        pairs.append((name, value))
    return pairs


class Config:
    """The options of `k3s server` or `k3s agent`, by their full names."""

    def __init__(self, command, words):
        known = {name: flag for flag in FLAGS if command in flag.commands for name in flag.names}
        given = _command_arguments(words, known)
        named = [value for name, value in given if name in ("config", "c")]
        path = os.environ.get("K3S_CONFIG_FILE") or (named[0] if named else "/etc/rancher/k3s/config.yaml")
        pairs = []
        for name, value in _file_arguments(Path(path)):
            if name in known or command == "agent":
                pairs.append((name, value))
            else:
                log("warning", f"Unknown flag --{name} found in config.yaml, skipping\n")
        self.values, self.shown, spelling = {}, [command], {}
        for name, value in pairs + given:
            if name not in known:
                raise Fatal(f"flag provided but not defined: -{name}")
            flag = known[name]
            if spelling.setdefault(flag.names[0], name) != name:
                raise Fatal(f"Cannot use two forms of the same flag: {name} {spelling[flag.names[0]]}")
            if flag.type in SYNTAX and not re.fullmatch(SYNTAX[flag.type], value):
                kind = "boolean value" if flag.type == "bool" else "value"
                raise Fatal(f'invalid {kind} "{value}" for flag -{name}: parse error')
            self.values.setdefault(flag.names[0], []).append(value)
            self.shown += [f"--{name}", "********" if flag.secret == "secret" else value]
        for flag in known.values():
            if flag.variable in os.environ:
                self.values.setdefault(flag.names[0], [os.environ[flag.variable]])
        self.data = Path(self.text("data-dir") or "/var/lib/rancher/k3s").absolute()

    def text(self, name, default=""):
        return self.values.get(name, [default])[-1]

    def on(self, name):
        return self.text(name) in TRUE

    def items(self, name):
        return self.values.get(name, [])

    def split(self, name):
        return [part for item in self.items(name) for part in item.split(",")]

    def secret(self, name):
        """Return `token` or `agent-token`. The file beats the value, and is awaited."""
        if not self.text(f"{name}-file"):
            return self.text(name)
        path = Path(self.text(f"{name}-file"))
        for _ in range(120):
            if path.exists():
                return path.read_text().strip()
            log("info", f'Waiting for file "{path}" to be created\n')
            time.sleep(2)
        raise Fatal("Timeout while trying to read the file")

    def arguments(self, name, ours):
        """Return a component's command line: ours, overridden by the user's `name` option."""
        merged, replaced = {key: [value] for key, value in ours.items()}, set()
        for item in self.items(name):
            key, equals, value = item.lstrip("-").partition("=")
            value = value if equals else "true"
            if key.endswith("+"):
                merged.setdefault(key[:-1], []).append(value)
            elif key.endswith("-"):
                merged.setdefault(key[:-1], []).insert(0, value)
            else:
                merged[key] = [*merged[key], value] if key in replaced else [value]
                replaced.add(key)
        return [f"--{key}={value}" for key in sorted(merged) for value in merged[key]]

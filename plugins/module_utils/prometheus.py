# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes gauges in Prometheus's text format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

# A gauge's name, its meaning, and its samples, each with its labels and its value.
Gauge = tuple[str, str, Iterable[tuple[Mapping[str, str], Any]]]
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def exposition(prefix: str, clusters: Mapping[str, Iterable[Gauge]]) -> str:
    """Return the gauges, labelled with their clusters. Of equal samples the first counts; None is none."""
    merged: dict[tuple[str, str], dict[str, float]] = {}
    for cluster, gauges in clusters.items():
        for name, meaning, samples in gauges:
            values = merged.setdefault((prefix + name, meaning), {})
            for labels, value in samples:
                pairs = (f'{key}="{each.translate(_ESCAPES)}"' for key, each in {"cluster": cluster, **labels}.items())
                if value is not None:
                    values.setdefault(",".join(pairs), float(value))
    lines = []
    for (name, meaning), values in merged.items():
        lines += [f"# HELP {name} {meaning}", f"# TYPE {name} gauge"]
        lines += [f"{name}{{{labels}}} {value:.15g}" for labels, value in values.items()]
    return "\n".join(lines) + "\n"

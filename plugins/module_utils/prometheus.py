# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes gauges in Prometheus's text format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

# A gauge's name, its meaning, and its samples, each with its labels and its value.
Gauge = tuple[str, str, Iterable[tuple[Mapping[str, str], Any]]]
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def exposition(prefix: str, cluster: str, gauges: Iterable[Gauge]) -> str:
    """Return the gauges, labelled with the cluster. Of samples with the same labels the first counts; None is none."""
    lines = []
    for name, meaning, samples in gauges:
        lines += [f"# HELP {prefix}{name} {meaning}", f"# TYPE {prefix}{name} gauge"]
        values: dict[str, float] = {}
        for labels, value in samples:
            pairs = (f'{key}="{each.translate(_ESCAPES)}"' for key, each in {"cluster": cluster, **labels}.items())
            if value is not None:
                values.setdefault(",".join(pairs), float(value))
        lines += [f"{prefix}{name}{{{labels}}} {value:.15g}" for labels, value in values.items()]
    return "\n".join(lines) + "\n"

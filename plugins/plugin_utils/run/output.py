# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a plan or a summary has to say. That of one cluster is shown at once, and that of several together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils.wording import listed
from ..access import terminal
from ..planner import report


class Output:
    def show(self, text: str) -> None:
        terminal.show(text)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        terminal.show_apart(report.table(header, rows))

    def warn(self, message: str, hosts: Sequence[str] = ()) -> None:
        """Warn of something about these hosts, or the whole cluster. Ansible shows each warning only once."""
        terminal.warn(f"{listed(hosts)}: {message}" if hosts else message)


class WithoutTables(Output):
    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        pass


@dataclass
class Gathered(Output):
    """One cluster's output, kept back."""

    cluster: str
    texts: list[str] = field(default_factory=list)
    tables: dict[tuple[str, ...], list[list[str]]] = field(default_factory=dict)
    warnings: list[tuple[str, Sequence[str]]] = field(default_factory=list)

    def show(self, text: str) -> None:
        self.texts.append(text)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self.tables.setdefault(tuple(header), []).extend([self.cluster, *row] for row in rows)

    def warn(self, message: str, hosts: Sequence[str] = ()) -> None:
        self.warnings.append((message, hosts or [self.cluster]))


def show_together(outputs: Sequence[Gathered], only_warnings: bool = False) -> None:
    """Show each warning once with all whom it concerns, and one table of each kind with a column for the cluster."""
    warnings: dict[str, list[str]] = {}
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for each in outputs:
        for message, hosts in each.warnings:
            warnings.setdefault(message, []).extend(hosts)
        for header, rows in each.tables.items():
            tables.setdefault(header, []).extend(rows)
    for message, hosts in warnings.items():
        Output().warn(message, hosts)
    if not only_warnings:
        for header, rows in tables.items():
            Output().table(["CLUSTER", *header], rows)
        for each in outputs:
            for text in each.texts:
                Output().show(f"{each.cluster}:\n{text}" if "\n" in text else f"{each.cluster}: {text}")

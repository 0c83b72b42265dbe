"""The manual's page of known faults, made from the catalog."""

from itertools import groupby

from plugins.plugin_utils.releases import faults, route
from plugins.plugin_utils.releases import table as releases


def name(version):
    return str(version).removesuffix("+k3s1")


def spans(versions):
    """Name them by minor, as in "v1.32.8 to v1.32.13", and say "on" of those that go on past the table."""
    parts = []
    for minor, group in groupby(versions, key=lambda version: version.minor):
        first, *rest = group
        last = [first, *rest][-1]
        if all(each in versions for each in releases.VERSIONS if each >= first):
            return ", ".join([*parts, f"v1.{minor} on" if first == releases.FIRST[minor] else f"{name(first)} on"])
        whole = (first, last) == (releases.FIRST[minor], releases.LAST[minor])
        parts.append(f"v1.{minor}" if whole else f"{name(first)} to {name(last)}" if rest else name(first))
    return ", ".join(parts)


def table(head, rows):
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *(f"| {' | '.join(row)} |" for row in rows)])


def cells(fault):
    return [
        spans([version for version in releases.VERSIONS if fault.is_in(version)]),
        fault.condition,
        " ".join(filter(None, [f"{fault.effect}.", fault.remedy, f"([upstream]({fault.link}))"])),
    ]


def verdict(fault):
    done = "set unasked" if fault.mend else "refused"
    return f"{done} (`{fault.check}`)" if fault.refuse else "warning"


def etcd_row(rule):
    rows = releases.RELEASES
    ready = [row.version for row in rows if rule.needs <= row.etcd < rule.series]
    return [
        releases.dotted(rule.series),
        spans([row.version for row in rows if row.etcd >= rule.series]),
        f"{releases.dotted(rule.needs)}: {spans(ready)}",
        f"{rule.risk} ([upstream]({rule.link}))",
    ]


def page():
    lasting = [
        [*cells(fault), verdict(fault), fault.fixed.releases if fault.fixed else ""]
        for fault in faults.FAULTS
        if not fault.on_arrival
    ]
    return [
        "# Known faults",
        f"What is known against k3s's releases up to {name(releases.NEWEST)}. The plan, `k3s_server_config` and "
        "`status` name those that apply. Each verdict has the name by which it can be waived.",
        table(["Releases", "With", "What happens", "Verdict", "Fixed in"], lasting),
        "## Changes that an upgrade brings",
        "The plan names each in the run that brings it.",
        table(
            ["Releases", "With", "What happens", "Verdict"],
            [[*cells(fault), verdict(fault)] for fault in faults.FAULTS if fault.on_arrival],
        ),
        "## Embedded etcd",
        "An upgrade to a new series is refused from any other release. It can be waived as `etcd-upgrade-path`.",
        table(["etcd", "Releases", "Safe from", "Otherwise"], map(etcd_row, route.ETCD_RULES)),
    ]

"""The table of releases, the gates that rest on it, and the routes through it."""

from functools import cache
from itertools import combinations, pairwise

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases import faults, history
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases import table as releases
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.route import Routes
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.version import Version

V = cache(Version.parse)


def route(start, goal, **options):
    return Routes(goal, **options).stops(start)


def test_the_table_is_in_order_and_has_every_minor():
    assert sorted(set(releases.VERSIONS)) == releases.VERSIONS
    assert list(releases.LAST) == list(range(21, releases.NEWEST.minor + 1))
    for before, after in pairwise(releases.RELEASES):
        assert after.etcd[:2] >= (3, 4)
        if before.version.minor == after.version.minor:
            assert before.date <= after.date
            assert before.etcd[:2] <= after.etcd[:2]


@pytest.mark.parametrize(
    ("version", "etcd"),
    [
        ("v1.33.7+k3s1", (3, 5, 25)),
        ("v1.33.7+k3s2", (3, 5, 25)),
        ("v1.33.7+k3s3", (3, 5, 26)),
        ("v1.33.11-rc1+k3s1", (3, 6, 7)),
        ("v1.34.0", (3, 6, 4)),
        ("v1.32.99", (3, 5, 26)),
        ("v1.99.0", releases.RELEASES[-1].etcd),
    ],
)
def test_a_version_has_the_components_of_its_nearest_row(version, etcd):
    assert releases.describe(V(version)).etcd == etcd


@pytest.mark.parametrize(
    ("version", "has"),
    [("v1.24.17", False), ("v1.25.14", False), ("v1.25.15", True), ("v1.28.2", False), ("v1.29.0", True)],
)
def test_a_change_is_in_each_minor_from_its_own_patch(version, has):
    assert history.TOKEN_ROTATION.within(V(version)) is has


@pytest.mark.parametrize(("version", "has"), [("v1.23.4", False), ("v1.23.5", True)])
def test_a_change_with_only_a_month_is_in_the_patches_from_that_month_on(version, has):
    assert history.Change(23, "2022-03").within(V(version)) is has


def test_every_fault_is_in_some_release_and_every_fix_ends_it():
    for fault in faults.FAULTS:
        assert any(map(fault.is_in, releases.VERSIONS)), fault.condition
        assert fault.link.startswith("https://")
        for fix in fault.fixed.first if fault.fixed else ():
            assert fix in releases.VERSIONS
            assert fault.since.within(fix) or fix.minor < fault.since.first[0].minor


def breaks_a_rule(before, after, etcd):
    """The rules in k3s's own version numbers, as its release notes give them."""
    ready_for_3_6 = V("v1.32.11+k3s3") <= before < V("v1.33.0") or before >= V("v1.33.7+k3s3")
    ready_for_3_7 = before >= V("v1.36.2")
    return (
        not 0 <= after.minor - before.minor <= 1
        or after <= before
        or (etcd and after >= V("v1.33.11") and not ready_for_3_6)
        or (etcd and after >= V("v1.37.0") and not ready_for_3_7)
    )


@pytest.mark.parametrize("etcd", [True, False])
def test_a_route_leads_from_every_release_to_every_later_one(etcd):
    towards = {goal: Routes(goal, etcd=etcd) for goal in releases.VERSIONS}
    routes = {(start, goal): towards[goal].stops(start) for start, goal in combinations(releases.VERSIONS, 2)}
    steps, needless = set(), set()
    for (start, goal), stops in routes.items():
        assert stops[-1] == goal
        # So a run that is killed at a stop goes on as it would have, with the releases that were fetched for it.
        assert stops[1:] == routes.get((stops[0], goal), [])
        needless.update((start, later) for later in stops[1:2])
        steps.add((start, stops[0]))
    assert [step for step in steps if breaks_a_rule(*step, etcd)] == []
    assert [step for step in needless if not breaks_a_rule(*step, etcd)] == []


@pytest.mark.parametrize(
    ("start", "goal", "etcd", "stops"),
    [
        ("v1.33.4", "v1.33.13", True, "v1.33.10"),
        ("v1.33.4", "v1.33.13", False, ""),
        ("v1.32.13", "v1.33.13", True, ""),
        ("v1.31.4", "v1.34.6", True, "v1.32.13 v1.33.10"),
        ("v1.31.4", "v1.34.3", True, "v1.32.13 v1.33.10"),
        ("v1.31.4", "v1.34.9", True, "v1.32.13 v1.33.13"),
        ("v1.30.1", "v1.32.2", True, "v1.31.6"),
        ("v1.36.1", "v1.37.1", True, "v1.36.5"),
        ("v1.36.5", "v1.38.0", True, "v1.37.2"),
        ("v1.21.4", "v1.23.6", False, "v1.22.9"),
        ("v1.34.3", "v1.36.4", True, "v1.35.8"),
        # Among releases that have no date.
        ("v1.34.3", "v1.36.5", True, "v1.35.9"),
        ("v1.34.3", "v1.36.6", True, "v1.35.10"),
        ("v1.34.3", "v1.37.0", True, "v1.35.8 v1.36.4"),
    ],
)
def test_the_stops_are_the_newest_that_are_not_younger_than_the_goal(start, goal, etcd, stops):
    assert route(V(start), V(goal), etcd=etcd) == [*map(V, stops.split()), V(goal)]


def test_a_route_among_few_releases_avoids_a_dead_end():
    among = [V("v1.32.13"), V("v1.33.4"), V("v1.33.12")]
    assert route(V("v1.32.3"), V("v1.34.9"), etcd=True, among=among) == [V("v1.32.13"), V("v1.33.12"), V("v1.34.9")]
    with pytest.raises(KeelsonError, match="No known releases"):
        route(V("v1.32.3"), V("v1.34.9"), etcd=True, among=among[1:])


def test_no_route_is_made_up_beyond_the_table():
    with pytest.raises(KeelsonError, match="No known releases"):
        route(V("v1.21.0"), V("v1.60.0"), etcd=True)

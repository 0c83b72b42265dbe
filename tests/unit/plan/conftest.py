import itertools

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.evaluate import evaluate

from tests.unit.plan.layouts import TOKEN, VIP, Tree
from tests.unit.plan.world import converged


@pytest.fixture
def built_by(tmp_path, monkeypatch):
    """`built_by(layout)` is a running cluster with that tool's files, which are in `world.trees`.

    `files` adds to them, by host. s1 holds a virtual IP. `data` is the configuration that gave the cluster its data.
    """
    numbers = itertools.count()

    def build(layout, servers=3, agents=1, files=None, data=None):
        as_k3s_has_it = {"agent-token": TOKEN, "secrets-encryption": False}
        world = converged(servers, agents, k3s_token=TOKEN, k3s_server_config={**as_k3s_has_it, **(data or {})})
        world.set(k3s_token="", k3s_version="stable", k3s_server_config={}).trees = {}
        world["s1"]["network"]["interfaces"]["eth0"]["addresses"].append(VIP)
        for name in world.hosts:
            role = "server" if name in world.servers else "agent"
            own = {**layout(role, name == "s1"), **(files or {}).get(name, {})}
            own = {path: text.replace("ADDRESS", world.address(name)) for path, text in own.items()}
            world.trees[name] = Tree(tmp_path / f"host-{next(numbers)}", role, own, monkeypatch)
            world.trees[name].survey_into(world[name])
        first = world.nodes()[0]
        running = evaluate(first.on_disk, role="server", version=first.version, host=first.host).effective
        world.fixed = {key: running[key] for key in world.fixed}
        return world

    return build

"""Import `ray_address` into a test file, or a conftest.py, to use it."""

import pytest


@pytest.fixture
def ray_address(monkeypatch, tmp_path):
    """A real one-node cluster that stays on loopback."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # no search for this host's IP
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    ray = pytest.importorskip("ray")
    from ray._private import node, ray_constants
    from ray.cluster_utils import Cluster

    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", False)  # if it was imported earlier
    # Even with the dashboard and reporting off, that process would ask cloud metadata servers.
    monkeypatch.setattr(node.Node, "start_api_server", lambda *args, **options: None)
    head = {
        "num_cpus": 2,
        "num_gpus": 0,
        "include_dashboard": False,
        "node_ip_address": "127.0.0.1",
    }
    cluster = Cluster(initialize_head=True, head_node_args=head)
    yield cluster.address
    ray.shutdown()
    cluster.shutdown()

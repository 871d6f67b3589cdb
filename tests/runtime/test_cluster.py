"""What is asked of Ray, with no cluster."""

from concurrent.futures import Future
from types import SimpleNamespace
from unittest.mock import Mock

import pytest


def test_a_worker_is_used_again_only_after_a_task_without_a_gpu(monkeypatch):
    pytest.importorskip("ray")
    from agents._support.runtime import cluster

    asked, resources = [], {"CPU": 2, "GPU": 1}

    def remote(**given):
        def options(**needs):
            asked.append((needs["num_gpus"], given.get("max_calls")))
            return SimpleNamespace(remote=lambda *_: Mock(future=Future))

        return lambda function: SimpleNamespace(options=options)

    node = {"Alive": True, "Resources": resources}
    ray = Mock(remote=remote, nodes=lambda: [node], cluster_resources=lambda: resources)
    monkeypatch.setattr(cluster, "ray", ray)
    workers = cluster.RayWorkers(b"", lambda gpus: {"num_gpus": gpus})
    workers.submit(0)
    workers.submit(1)
    assert asked == [(0, None), (1, 1)]

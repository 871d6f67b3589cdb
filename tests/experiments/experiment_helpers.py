"""A plan small enough for tests, and what to compare of its results."""

TRAIN = {"rules": "mini", "steps": 1500, "games": 64, "minibatch": 128, "width": 8, "threads": 1}
PLAN = {
    "seeds": 2,
    "train": TRAIN,
    "arms": {"fast": {}, "slow": {"learning_rate": 0.001}},
    "evaluate": {"against": ["greedy", "random"], "deals": 30, "checkpoints": [0.5]},
}


def figures(rows):
    """All but the times."""
    return [{key: value for key, value in row.items() if "seconds" not in key} for row in rows]


def weights_written(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("runs/*/*/policy.safetensors")}

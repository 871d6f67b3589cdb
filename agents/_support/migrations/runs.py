"""Earlier run folders."""

from collections.abc import Mapping

from agents._support.migrations.players import Json, upgraded_fingerprint
from agents._support.references.fingerprint import (
    Fingerprint,
)

_OF_THE_TRAINER = {
    *("out", "rules", "minutes", "steps", "clock", "seed", "episode", "reward", "starts"),
    *("opponents", "schedule", "partner", "init", "imitate", "imitation_epochs", "network"),
    *("network_args", "width", "encoding", "algorithm", "algorithm_args", "optimizer"),
    *("precision", "callbacks", "eval_deals", "threads", "device", "quiet"),
}
_ONCE_FOR_EVERY_ALGORITHM = (
    *("gae_lambda", "entropy", "clip", "critic", "advantages", "proximity", "exploration"),
    *("anticipation", "reservoir"),
)
# What the trainer did before it had these settings.
AS_RELEASE_3 = {"exact_steps": False, "defaults_for": 0}


def name_the_algorithm(stored: Json, _: None) -> None:
    added = {"algorithm": "ppo", "epochs": 1, "gamma": 1.0, "precision": "float32"}
    added |= {"starts": None, "schedule": "uniform", "partner": "self", "callbacks": []}
    stored["config"] = added | {"network_args": {}, "algorithm_args": {}} | stored["config"]


def of_run_settings(stored: Json, _: None) -> None:
    stored["config"], stored["fingerprints"] = with_own_settings(stored["config"]), {}


def of_run_fingerprints(stored: Json, _: None) -> None:
    stored["config"] |= AS_RELEASE_3
    stored["fingerprints"] = by_item(stored["config"], stored["fingerprints"] or {})


def outline_the_state(stored: Json, names: Mapping[str, object]) -> None:
    """It held PPO's state alone, under flat names. `names` are those of its arrays."""

    def table(**entries: object) -> list[object]:
        return ["dict", [["tuple", list(pair)] for pair in entries.items()]]

    def under(prefix: str, kind: str = "tensor") -> list[object]:
        return table(**{n.removeprefix(prefix): [kind, n] for n in names if n.startswith(prefix)})

    algorithm = {"optimizer": under("optimizer.")}
    if (critic := under("modules.critic."))[1]:
        algorithm["privileged_critic"] = critic
    pool: list[object] = []
    while (weights := under(f"pool.{len(pool)}.", "array"))[1]:
        pool.append(table(name=f"pool:{len(pool)}", weights=weights))
    opponents = table(pool=["list", pool], results=["list", []])
    network = under("modules.network.")
    stored["outline"] = table(network=network, algorithm=table(**algorithm), opponents=opponents)


def with_own_settings(settings: Json) -> Json:
    """An algorithm now has only its own settings, and they stand beside the trainer's."""
    arguments = settings["algorithm_args"]
    found = {
        name: value
        for name, value in settings.items()
        if value is not None or name not in _ONCE_FOR_EVERY_ALGORITHM
    }
    found |= {name: value for name, value in arguments.items() if name not in _OF_THE_TRAINER}
    found["algorithm_args"] = {k: v for k, v in arguments.items() if k in _OF_THE_TRAINER}
    added = {
        "imitation_learning_rate": found["learning_rate"] if found["imitate"] else None,
        "network_mode": "eval",
        "max_gradient_norm": 1.0,
        "weight_decay": 0.02 if found["optimizer"] == "muon" else 0.0,
    }
    return added | ({"magnet": "uniform"} if found["algorithm"] == "mmd" else {}) | found


def by_item(settings: Json, fingerprints: dict[str, Fingerprint]) -> dict[str, Fingerprint]:
    """A setting that holds several things had all their parts in one fingerprint."""
    found = {}
    for name, parts in fingerprints.items():
        if name in ("opponents", "callbacks"):
            holders: list[str] = []
            for part in parts:  # each thing's first part has only its label for a name
                if not (holders and part.endswith(f" in {holders[-1]}")):
                    holders.append(part)
            items = enumerate(settings[name])
            keys = [f"{name}[{n}]" for n, one in items if str(one).lower() not in ("self", "pool")]
        elif name in ("network_args", "algorithm_args"):
            alone = [*settings.keys() - _OF_THE_TRAINER] if name == "algorithm_args" else []
            holders = [*settings[name], *alone]
            keys = [*(f"{name}[{key}]" for key in settings[name]), *alone]
        else:
            found[name] = parts
            continue
        for key, holder in zip(keys, holders, strict=False):
            found[key] = {
                "it" if part == holder else part.removesuffix(f" in {holder}"): value
                for part, value in parts.items()
                if part == holder or part.endswith(f" in {holder}")
            }
    return {key: upgraded_fingerprint(parts) for key, parts in found.items() if parts}

"""Tune the trainer with Optuna, pruning the trials that fall behind. It needs `optuna`."""

from functools import partial
from pathlib import Path

import optuna
import tyro

import agents
from agents.training import Update

TRIALS = 6


def objective(trial: optuna.Trial, minutes: float, out: Path) -> float:
    """The lead over `heuristic` after one short run."""

    def prune(update: Update) -> None:
        if update.is_report:
            trial.report(update.metrics["heuristic"], int(10 * update.progress))
            if trial.should_prune():
                update.stop()

    run = agents.train(
        learning_rate=trial.suggest_float("learning_rate", 0.002, 0.1, log=True),
        gae_lambda=trial.suggest_float("gae_lambda", 0.5, 1.0),
        epochs=trial.suggest_int("epochs", 1, 2),
        games=256,
        eval_deals=100,
        callbacks=[prune],
        minutes=minutes,
        clock="cpu",
        threads=1,
        quiet=True,
        out=out / str(trial.number),
    )
    if run.interrupted:
        raise KeyboardInterrupt
    if run.stopped:
        raise optuna.TrialPruned
    return run.metrics[-1]["heuristic"]


def main(minutes: float = 2, deals: int = 2000, out: Path = Path("runs/optuna")) -> None:
    """Share some CPU-minutes among the trials, then let the best play `deals` against each bot."""
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=3, seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=4),
    )
    study.optimize(partial(objective, minutes=minutes / TRIALS, out=out), n_trials=TRIALS)
    print("The best settings:", study.best_params)
    # The best of several noisy figures flatters its trial, so measure it again on fresh deals.
    best = {"best": out / str(study.best_trial.number)}
    print(agents.evaluate(best, against=["greedy", "heuristic"], deals=deals))


if __name__ == "__main__":
    tyro.cli(main)

"""The results in words and tables, with what the paper reports beside them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from grod.report.document import Section, Table
from grod.studies.formats import plain_table
from grod.studies.reproduce.gaussian.plan import (
    CLASSES,
    CLUSTERS,
    GAMMAS,
    INPUT_SIZE,
    MIXTURES,
    REAL,
)
from grod.studies.reproduce.gaussian.results import Results
from grod.theory import parameter_count

# A model has learned the task when both its known accuracy and its catch reach this.
LEARNED = 0.9


class Claim(NamedTuple):
    measure: str
    paper: str
    printed: str
    released: str


def claims(results: Results) -> list[Claim]:
    """The paper's text gives one number, 50%. Its other results are words and plots."""
    printed, released = (list(_findings(results, mixture)) for mixture in MIXTURES)
    return [Claim(*first, second[-1]) for first, second in zip(printed, released, strict=True)]


def _findings(results: Results, mixture: str) -> Iterator[tuple[str, str, str]]:
    def mean(metric: str, **where: object) -> str:
        return _mean(results.values(metric, None, mixture=mixture, **where))

    def by_gamma(metric: str, outliers: str) -> str:
        return " / ".join(mean(metric, figure=5, outliers=outliers, gamma=g) for g in GAMMAS)

    plain = partial(mean, figure=4, outliers="none")
    yield "Cross-entropy alone: known accuracy", "mostly high", plain("known_accuracy")
    yield "Cross-entropy alone: caught by (19)", "missed, but for chance", plain("unknowns_caught")
    yield "Cross-entropy alone: caught by (20)", "fails too", plain("score_unknowns_caught")
    yield (
        "γ = 1, no outliers: known accuracy",
        "50",
        mean("known_accuracy", figure=5, outliers="none", gamma=1.0),
    )
    yield "No outliers: caught, by γ", "unreliable", by_gamma("unknowns_caught", "none")
    yield "One cluster: caught, by γ", "much better", by_gamma("unknowns_caught", "one")
    yield "Three clusters: caught, by γ", "perfect", by_gamma("unknowns_caught", "three")
    yield "Three clusters: known accuracy, by γ", "perfect", by_gamma("known_accuracy", "three")


def sections(results: Results) -> Iterator[Section]:
    protocol = results.protocol
    reading = (
        f"Percentages on {protocol.points:,} test points of each class, as means over "
        f"{protocol.seeds} seeds, with the worst and best seed in brackets. A rejected known "
        'point counts as wrong. "Caught" is the share of unknowns rejected by the maximum '
        "classifier (19), unless the score-based one (20) is named; its threshold rejects "
        f'{protocol.reject_rate:.0%} of the known training points. "Learned" counts the seeds in '
        f"which known accuracy and catch both reach {LEARNED:.0%}."
    )
    yield Section("Protocol", [reading])
    gammas = " / ".join(f"{gamma:g}" for gamma in GAMMAS)
    yield Section(
        "Beside the paper",
        [f"Means over every model of Figure 4 or 5. γ runs over {gammas}."],
        plain_table(["", "Paper", *MIXTURES.values()], claims(results), name_columns=2),
    )
    yield Section("A reference that knows the true densities", table=_bayes(results))
    for mixture, title in MIXTURES.items():
        yield Section(f"Figure 4: cross-entropy alone. {title}", table=_depths(results, mixture))
    for mixture, title in MIXTURES.items():
        yield Section(f"Figure 5: γ and outliers. {title}", table=_outliers(results, mixture))


def _bayes(results: Results) -> Table:
    metrics = ("closed_set_accuracy", "known_accuracy", "unknowns_caught")
    rows = []
    for mixture, title in MIXTURES.items():
        seeds = [row for row in results.bayes if row["mixture"] == mixture]
        rows.append([title, *(_range(np.array([s[name] for s in seeds])) for name in metrics)])
    header = ["Bayes' rule", "Known accuracy, never rejecting", "Known accuracy", "Caught"]
    return plain_table(header, rows)


def _depths(results: Results, mixture: str) -> Table:
    rows = []
    for job in results.jobs(4):
        plain = partial(results.values, job=job, mixture=mixture, outliers="none")
        control = partial(results.values, job=job, mixture=mixture, outliers=REAL)
        weights = parameter_count(job.budget, job.depth, input_size=INPUT_SIZE, classes=CLASSES)
        rows.append(
            [
                *(str(job.budget), str(job.depth), f"{weights:,}"),
                *(_mean(plain(name)) for name in ("train_accuracy", "known_accuracy")),
                *(_range(plain(name)) for name in ("unknowns_caught", "score_unknowns_caught")),
                _mean(plain("auroc")),
                f"{_mean(control('known_accuracy'))} / {_mean(control('unknowns_caught'))}",
            ]
        )
    header = ["Budget", "Depth", "Weights", "Training accuracy", "Known accuracy", "Caught"]
    header += ["Caught by (20)", "AUROC", "Trained on real unknowns: accuracy / caught"]
    return plain_table(header, rows)


def _outliers(results: Results, mixture: str) -> Table:
    rows = []
    for job, outliers, gamma in product(results.jobs(5), CLUSTERS, GAMMAS):
        of = partial(results.values, job=job, mixture=mixture, outliers=outliers, gamma=gamma)
        accuracy, caught = of("known_accuracy"), of("unknowns_caught")
        learned = np.sum(np.minimum(accuracy, caught) >= LEARNED)
        rows.append(
            [
                *(f"{job.budget} × {job.depth}", outliers, f"{gamma:g}"),
                *(_range(accuracy), _range(caught), f"{learned} of {len(caught)}"),
                *(_mean(of("score_unknowns_caught")), _mean(of("auroc"))),
            ]
        )
    header = ["Budget × depth", "Clusters", "γ", "Known accuracy", "Caught", "Learned"]
    return plain_table([*header, "Caught by (20)", "AUROC"], rows, name_columns=2)


def _mean(shares: np.ndarray) -> str:
    return f"{100 * shares.mean():.1f}"


def _range(shares: np.ndarray) -> str:
    return f"{_mean(shares)} ({100 * shares.min():.0f}–{100 * shares.max():.0f})"

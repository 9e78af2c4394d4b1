"""Each method is given the same real unknowns, and judged on BANKING77-OOS's test rows."""

from functools import partial

from benchmarks.harness import Setup
from benchmarks.tuning.judging import SEEDS, as_unknowns, fit, judge, read, sample
from grod.methods import METHODS
from grod.model.updating import update_model

COMPARED = ("frozen", "ce", "oe", "grod")
SIZES, REAL_UNKNOWNS = (500, 2000), 100


def run(setup: Setup, rows: int, method: str, seed: int) -> dict[str, float]:
    train, outliers, known, unknown = (
        read(setup, f"banking77_oos/{part}")
        for part in ("train", "id_oos_train", "test", "id_oos_test")
    )
    train, outliers = sample(train, rows, seed), as_unknowns(sample(outliers, REAL_UNKNOWNS, seed))
    options = {"method": method, "seed": seed, "score": "votes"}
    if method in METHODS and METHODS[method].outliers == "unused":  # They still vote in its bank.
        model = update_model(fit(setup, train, **options), outliers)[0]
    else:
        model = fit(setup, train, outliers, **options)
    return judge(model, known, unknown)


RUNS = {
    f"unknowns:{rows}:{seed}:{method}": partial(run, rows=rows, method=method, seed=seed)
    for rows in SIZES
    for seed in SEEDS
    for method in COMPARED
}

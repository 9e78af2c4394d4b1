"""Each run uses the Python interface with its defaults. Labels serve only to judge the outcome."""

import numpy as np
import pandas as pd

import grod
from benchmarks.harness import Setup

POOL_ROWS, PURE_FROM = 3000, 0.7
UNKNOWN_MARKS = ["oos", "NO_NODES_DETECTED"]
NAMES, POOL = "names", "names and pool"


def intents(setup: Setup, task: str) -> dict:
    """The pool is drawn from the training split. CLINC150's out-of-scope rows are the unknowns."""
    train, test, unknown = (
        pd.read_parquet(setup.file(name))
        for name in (f"{task}/train", f"{task}/test", "clinc150/oos_test")
    )
    classes, test = sorted(set(train.label)), pd.concat([test, unknown])
    pools = {NAMES: None, POOL: train.sample(POOL_ROWS, random_state=1)}
    return {key: _figures(_decided(classes, pool, test)) for key, pool in pools.items()}


def live_traffic(setup: Setup, bot: str) -> dict:
    """Each half of a bot's real traffic, unknowns included, is the pool for the other half."""
    classes = sorted(set(pd.read_parquet(setup.file(f"hint3/{bot}_v1_train")).label))
    traffic = pd.read_parquet(setup.file(f"hint3/{bot}_v1_test")).sample(frac=1, random_state=0)
    halves = traffic[::2], traffic[1::2]
    crossed = pd.concat([_decided(classes, *pair) for pair in (halves, halves[::-1])])
    return {NAMES: _figures(_decided(classes, None, traffic)), POOL: _figures(crossed)}


def _decided(classes: list[str], pool: pd.DataFrame | None, test: pd.DataFrame) -> pd.DataFrame:
    unlabelled = None if pool is None else list(pool.text)
    model = grod.Classifier(verbose=False).fit(classes=classes, unlabelled=unlabelled)
    found = model.decide(list(test.text))
    return test.assign(guess=[x.best_guess for x in found], unknown=[x.unknown for x in found])


def _figures(rows: pd.DataFrame) -> dict[str, float]:
    known = ~rows.label.isin(UNKNOWN_MARKS)
    right = (rows.guess == rows.label)[known]
    return {
        "accuracy": right.mean(),
        "routed_right": (right & ~rows.unknown[known]).mean(),
        "rejected": rows.unknown[known].mean(),
        "caught": rows.unknown[~known].mean(),
    }


def groups(setup: Setup, file: str, rows: int) -> dict:
    data = pd.read_parquet(setup.file(file)).sample(rows, random_state=0)
    found = grod.discover(data.drop(columns="label"), verbose=False)["groups"]
    counts = [data.label.iloc[np.array(group["rows"]) - 1].value_counts() for group in found]
    grouped = sum(each.sum() for each in counts)
    return {
        "rows": rows,
        "classes": data.label.nunique(),
        "groups": len(found),
        "leading": len({c.index[0] for c in counts if c.iloc[0] >= PURE_FROM * c.sum()}),
        "grouped": grouped / rows,
        "purity": sum(each.iloc[0] for each in counts) / grouped,
    }

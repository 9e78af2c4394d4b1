"""Lay results out as words and tables, the same for the terminal, Markdown and HTML."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from grod.data.cells import counted, listing, quoted
from grod.detector.votes import VOTES
from grod.report.document import METRIC_KEY, METRIC_TITLES, Cell, Section, Table
from grod.studies.compare.answer import plain_answer
from grod.studies.compare.plan import BASELINE
from grod.studies.compare.results import Results
from grod.studies.runner import Key
from grod.studies.statistics import CONFIDENCE, Estimate, shown


def sections(results: Results) -> list[Section]:
    """The answer is the last."""
    return [
        Section("What was compared", list(_setup(results))),
        _training(results),
        _overview(results),
        *(_detection(results, name) for name in results.setup["ood"]),
        *_not_run(results),
        Section("Which should you use?", list(plain_answer(results))),
    ]


def _setup(results: Results) -> Iterator[str]:
    plan, setup, options = results.plan, results.setup, results.setup["options"]
    yield (
        f"Each method trained {options['backbone']} on {setup['train_rows']:,} rows of "
        f"{setup['classes']} classes ({counted(options['epochs'], 'epoch')}, batch size "
        f"{options['batch_size']}, learning rate {options['lr']:g}, trained layers: "
        f"{options['train_layers']}, on {setup['device']}), and was tested on "
        f"{counted(setup['test_rows'], 'known row')}. Under each seed, all methods share one "
        "split. ce is plain fine-tuning; frozen is ce with a frozen encoder, so only its "
        "linear head trains, and under votes nothing does."
    )
    if held_out := setup["held_out_classes"]:
        yield (
            f"Held out of training, as unknowns: {listing(map(quoted, held_out), 10)}. Other "
            "classes, or real unknowns, may rank the methods differently."
        )
    if any(map(plan.sees_outliers, plan.methods)):
        yield "† marks a method that saw real outliers in training, which ce did not."
    if len(plan.seeds) == 1:
        yield "There is one seed, which gives no interval: no difference can be told from noise."
    else:
        yield (
            f"Figures are means over {len(plan.seeds)} seeds ± half of a {CONFIDENCE:.0%} t "
            "interval. A difference from ce is paired by seed, under the same score, and is "
            '"within noise" when its interval includes zero. The intervals cover the seeds and '
            "not the choice of test rows, and about 1 in 20 equal pairs will differ by chance."
        )
    yield METRIC_KEY


def _training(results: Results) -> Section:
    rows, interrupted = [], []
    voted = any(VOTES in results.scores_of(method) for method in results.plan.methods)
    deciders = {"Head": None} | ({"Votes": VOTES} if voted else {})
    for method in results.plan.methods:
        seconds = results.get(Key(method, None, None, "train_seconds"))
        if seconds is None or len(seconds.values) < len(results.plan.seeds):
            interrupted.append(method)
        keys = [Key(method, score, None, "accuracy") for score in deciders.values()]
        cells = [c for key in keys for c in (_number(results.get(key)), _versus(results, key))]
        rows.append([Cell(_name(results, method)), *cells, _number(seconds, factor=1)])
    notes = ["Accuracy is in percent, and ignores rejection."]
    if voted:
        notes.append("The votes name the class themselves. Under every other score the head does.")
    if interrupted:
        notes.append(f"The times of {', '.join(interrupted)} leave out runs that were interrupted.")
    titles = [title for name in deciders for title in (f"{name} accuracy", "Against ce")]
    table = Table(["Method", *titles, "Training, s"], rows)
    return Section("Accuracy and training time", notes, table)


def _detection(results: Results, name: str) -> Section:
    rows = []
    for score, methods in _methods_by_score(results).items():
        for method in methods:
            keys = [Key(method, score, name, metric) for metric in METRIC_TITLES]
            cells = [_number(results[key]) for key in keys]
            cells.append(_number(results[Key(method, score, None, "ms_per_input")], ".2f", 1))
            names = Cell(score), Cell(_name(results, method))
            rows.append([*names, *cells, _versus(results, keys[0])])
    header = ["Score", "Method", *METRIC_TITLES.values(), "ms/input", "AUROC against ce"]
    note = "In percent. ms/input is the time from a known input to its score, encoding included."
    title = f"Unknowns: {name} ({counted(results.setup['ood'][name], 'row')})"
    return Section(title, [note], Table(header, rows, name_columns=2))


def _overview(results: Results) -> Section:
    plan, best = results.plan, results.best(*results.plan.methods)

    def cell(method: str, score: str) -> Cell:
        won = (method, score) == best
        return Cell(_number(results.auroc(method, score)).text, "best" if won else "")

    rows = [
        [Cell(score), *(cell(m, score) if m in ran else Cell("–") for m in plan.methods)]
        for score, ran in _methods_by_score(results).items()
    ]
    notes = ["In percent, averaged over the sets of unknowns. A dash is a pair that did not run."]
    if "auto" in plan.scores:
        owners = defaultdict(list)
        for method in plan.methods:
            owners[plan.resolve("auto", method)].append(method)
        meanings = (f"{score} for {', '.join(names)}" for score, names in owners.items())
        notes.append(f"auto is {'; '.join(meanings)}.")
    header = ["Score", *(_name(results, method) for method in plan.methods)]
    return Section("AUROC at a glance", notes, Table(header, rows))


def _not_run(results: Results) -> Iterator[Section]:
    scores = defaultdict(list)
    for (method, score), reason in results.unavailable.items():
        scores[method, reason].append(score)
    if scores:
        lines = [f"{m} with {' or '.join(names)}: {why}." for (m, why), names in scores.items()]
        yield Section("Pairs that cannot run", lines)


def _methods_by_score(results: Results) -> dict[str, list[str]]:
    # The baseline is asked for every score that any method is.
    found: dict[str, list[str]] = {each: [] for each in results.plan.scores_for(BASELINE)}
    for method in results.plan.methods:
        for score in results.scores_of(method):
            found[score].append(method)
    return found


def _name(results: Results, method: str) -> str:
    return method + (" †" if results.plan.sees_outliers(method) else "")


def _number(estimate: Estimate | None, form: str = ".1f", factor: float = 100) -> Cell:
    return Cell(shown(estimate, form, factor, gap=""))


def _versus(results: Results, key: Key) -> Cell:
    if key not in results.measured or (verdict := results.verdict(key)) is None:
        return Cell("")
    text = f"{_number(results.against_baseline(key), '+.1f').text} {verdict}"
    return Cell(text, verdict if verdict in ("better", "worse") else "")

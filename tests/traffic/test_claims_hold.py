"""Whatever is done to a model, what it says of its threshold holds on traffic of known truth."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from scipy.stats import beta

import grod
from grod.model.claims import describe_threshold
from tests import tiny

WORDS = [
    *(words.split() for words in tiny.TOPICS.values()),
    *np.split(np.array(tiny.OFF_TOPIC.split()), 2),
]
# A check fails by chance about this often, so that a seeded run fails only for a fault.
CHANCE = 1e-3
TOPICS, SEEDS = st.integers(0, len(WORDS) - 1), st.integers(0, 99)
TIDYINGS = ["{}", "{}.", "Hi team, {} thanks!"]


def traffic(rows, seed):
    """Texts and their topics. Half the words are from any topic, so many texts mislead."""
    rng, anywhere = np.random.default_rng(seed), np.concatenate(WORDS)
    topics = rng.integers(len(WORDS), size=rows)
    return [
        " ".join(rng.choice(WORDS[topic] if rng.random() < 0.5 else anywhere) for _ in range(7))
        for topic in topics
    ], topics


POOL, POOL_TOPICS = traffic(1000, seed=1000)


def highest_share(count, rows):
    return beta.isf(CHANCE, count + 1, max(rows - count, 1))


def lowest_share(marks):
    return beta.ppf(CHANCE, marks.sum(), len(marks) - marks.sum() + 1) if marks.any() else 0


class Life(RuleBasedStateMachine):
    backbone = None
    checked = set()  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.names = np.array([f"topic_{k}" for k in range(len(WORDS))], dtype=object)
        self.sample, self.class_bounds, self.is_export = None, {}, False

    def teardown(self):
        self.folder.cleanup()

    def of_topics(self, topics, rows, seed):
        texts, drawn = traffic(rows, seed)
        kept = np.flatnonzero(np.isin(self.names[drawn], self.names[topics]))
        return [texts[i] for i in kept], self.names[drawn[kept]].tolist()

    @property
    def known(self):
        return np.flatnonzero(np.isin(self.names, self.model.classes_))

    @initialize()
    def train(self):
        self.examples = self.of_topics([0, 1, 2], 250, seed=2000)
        self.model = grod.Classifier(self.backbone, verbose=False).fit(*self.examples)
        self.bound(0, 0.2, None)

    @rule(topic=TOPICS, seed=SEEDS)
    def teach(self, topic, seed):
        with suppress(grod.InputError):
            self.model.update(*self.of_topics([topic], 200, 3000 + seed))

    @rule(tidying=st.sampled_from(TIDYINGS))
    def teach_the_calibration_rows(self, tidying):
        texts, topics = self.sample
        labels = [self.names[k] if k in self.known else None for k in topics]
        with suppress(grod.InputError):
            self.model.update([tidying.format(text) for text in texts], labels)

    @rule(topic=TOPICS, start=st.integers(0, 100))
    def relabel(self, topic, start):
        label = self.names[topic] if topic in self.known else None
        with suppress(grod.InputError):
            self.model.update(self.examples[0][start : start + 8], [label] * 8)

    @rule(topic=TOPICS, other=TOPICS, merge=st.booleans())
    def rename(self, topic, other, merge):
        old = self.names[topic]
        new = self.names[other] if merge and other in self.known else f"{old}_new"
        with suppress(grod.InputError):
            self.model.update(rename_classes={old: new})
            self.names[self.names == old] = new
            if old in self.class_bounds:
                share = self.class_bounds.pop(old)
                self.class_bounds[new] = min(share, self.class_bounds.get(new, 1))

    @rule(topic=TOPICS)
    def remove(self, topic):
        with suppress(grod.InputError):
            self.model.update(remove_classes=[self.names[topic]])
            self.class_bounds.pop(self.names[topic], None)

    @rule(seed=SEEDS, share=st.sampled_from([0.2, 0.3]), confidence=st.sampled_from([None, 0.9]))
    def bound(self, seed, share, confidence):
        texts, topics = traffic(400, seed)
        with suppress(grod.InputError):
            labels = self.names[topics]
            self.model.calibrate(texts, labels=labels, max_error=share, confidence=confidence)
            self.sample = texts, topics

    @rule(topic=TOPICS)
    def bound_a_class(self, topic):
        with suppress(grod.InputError):
            self.model.calibrate(class_max_error={self.names[topic]: 0.15})
            self.class_bounds[self.names[topic]] = 0.15

    @rule(seed=SEEDS)
    def set_a_reject_rate(self, seed):
        texts, topics = traffic(400, seed)
        rows = np.flatnonzero(np.isin(topics, self.known))
        self.sample, self.class_bounds = ([texts[i] for i in rows], topics[rows]), {}
        self.model.calibrate(self.sample[0], reject_rate=0.1)

    @precondition(lambda self: not self.is_export)
    @rule(int8=st.booleans())
    def export(self, int8):
        with suppress(grod.InputError):  # int8 needs the rows, which a reloaded model has lost.
            self.model.export(Path(self.folder.name, "export"), int8=int8)
            self.model = grod.load(Path(self.folder.name, "export")).set_params(verbose=False)
            self.is_export = True

    @rule()
    def reload(self):
        path = Path(self.folder.name, "export" if self.is_export else "model")
        said = describe_threshold(self.model._model.calibration)
        self.model.save(path, overwrite=True)
        self.model = grod.load(path).set_params(verbose=False)
        assert describe_threshold(self.model._model.calibration) == said

    @invariant()
    def what_it_says_holds(self):
        calibration = self.model._model.calibration
        said, bound = describe_threshold(calibration), calibration.bound
        given = np.array(self.model.predict(POOL), dtype=object)
        routed, wrong = np.not_equal(given, None), given != self.names[POOL_TOPICS]
        if bound is None:
            covered = np.isin(POOL_TOPICS, self.known) & ~np.isin(
                self.names[POOL_TOPICS], [name for name in self.names if repr(name) in said]
            )
            rows = len(calibration.scores)
            assert lowest_share(~routed[covered]) <= highest_share(0.1 * rows, rows)
            self.checked.add("rate")
            return
        assert {name: each.max_error for name, each in bound.classes.items()} == self.class_bounds
        claims = [(routed, calibration.traffic)]
        claims += [(given == name, each) for name, each in bound.classes.items()]
        for rows, claim in claims:
            assert f"{claim.wrong:,} of them wrongly" in said
            assert lowest_share(wrong[rows]) <= highest_share(claim.wrong, claim.routed)
        assert ("At most" in said) == bool(
            bound.confidence and not calibration.left_out
        ) or bound.classes
        self.checked.add(
            "class" if bound.classes else "left out" if calibration.left_out else "bound"
        )
        self.checked.add("export" if self.is_export else "model")


def test_through_random_sequences_of_changes(backbone):
    Life.backbone = backbone("bert")
    run_state_machine_as_test(
        Life,
        settings=settings(
            max_examples=8,
            stateful_step_count=12,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert Life.checked == {"rate", "bound", "left out", "class", "model", "export"}

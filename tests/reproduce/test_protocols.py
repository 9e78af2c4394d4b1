"""The rows, the options and the published figures behind each experiment."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from grod.data import examples_from_lists
from grod.studies.reproduce import lineups
from grod.studies.reproduce.data import load, sample
from grod.studies.reproduce.features import Features
from grod.studies.reproduce.forecast import training_passes
from grod.studies.reproduce.lineups import Variant
from grod.studies.reproduce.protocols import protocol_for
from grod.studies.reproduce.published import METRICS, published
from grod.training.pace import duration
from tests import tiny


def test_a_sample_is_even_over_sorted_classes_and_repeatable():
    labels = ["a"] * 50 + ["b"] * 30 + ["c"] * 2
    examples = examples_from_lists([f"row {i}" for i in range(82)], labels)
    drawn = sample(examples, 12)
    assert Counter(drawn.labels) == {"a": 5, "b": 5, "c": 2}
    assert drawn.inputs == sample(examples, 12).inputs
    assert drawn.inputs[:5] != examples.inputs[:5]
    assert len(sample(examples, 1000)) == 82


@pytest.mark.parametrize("task", ["cifar100", "imagenet200"])
def test_without_a_validation_split_training_rows_are_held_out(data_root, task):
    """Tiny ImageNet's split named val is the test set, so it may not choose the checkpoint."""
    data = load(protocol_for(task, "cpu"), data_root)
    train, validation = data.split.train, data.split.validation
    assert validation.source == train.source != data.test.known.source
    assert sorted(train.rows + validation.rows) == list(range(1, 25))
    assert len(validation) == 2


def test_the_published_image_protocol_has_no_stand_in(data_root):
    data = load(protocol_for("cifar10", "paper"), data_root)
    sizes = {name: len(examples) for name, examples in data.test.ood.items()}
    assert sizes == {"CIFAR-100": 9, "Tiny ImageNet": 9, "SVHN": 6}


def test_the_hubs_one_table_of_clinc150_is_divided_by_its_split_column(monkeypatch):
    import datasets

    texts, domains = tiny.texts(12)
    splits = ["train"] * 18 + ["val"] * 6 + ["test"] * 12 + ["oos_train"] * 2 + ["oos_test"] * 3
    strange = tiny.off_topic(5)
    columns = {"text": texts + strange, "domain": domains + ["oos"] * 5, "split": splits}
    table, asked = datasets.Dataset.from_dict(columns).class_encode_column("domain"), set()

    def load_dataset(name, config, split):
        asked.add((name, config, split))
        return table

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    data = load(protocol_for("clinc150", "paper"), None)
    assert asked == {("contemmcm/clinc150", "full", "complete")}
    assert (data.split.train.inputs, data.split.train.labels) == (texts[:18], domains[:18])
    assert (data.split.validation.inputs, data.test.known.inputs) == (texts[18:24], texts[24:])
    assert data.test.ood["Out-of-scope queries"].inputs == strange[2:]


def test_the_ablation_switches_one_module_at_a_time():
    protocol, switches = protocol_for("cifar10", "paper"), {}
    for row in lineups.modules(protocol)[2:]:
        own = row.variant.options(protocol, 0).method_options
        switches[row.title] = own["gamma"], own["synthetic_weight"], own["filter_strength"]
    assert switches == {
        "Outliers + filter": (0, 1, 0.1),
        "Binary loss": (0.1, 0, 0.1),
        "Binary loss + outliers": (0.1, 1, None),
        "All three": (0.1, 1, 0.1),
    }


@pytest.mark.parametrize("table", ["cifar10", "cifar100", "imagenet200", "ablation"])
def test_each_published_average_is_the_mean_of_its_row(table):
    protocol = protocol_for("cifar10" if table == "ablation" else table, "paper")
    rows = (lineups.modules if table == "ablation" else lineups.methods)(protocol)
    for row in set(rows) - {lineups.CONTROL}:
        sets = [published(table, row.title, each.in_paper) for each in protocol.unknowns]
        means = {metric: np.mean([each[metric] for each in sets]) for metric in METRICS}
        assert published(table, row.title, "Average") == pytest.approx(means, abs=0.011)


def test_the_forecast_counts_frozen_layers_once_unless_images_are_augmented():
    rows = examples_from_lists(*tiny.images(4))
    split = SimpleNamespace(train=rows, validation=rows.subset([]))
    bench = SimpleNamespace(
        protocol=protocol_for("cifar10", "cpu"), data=SimpleNamespace(split=split)
    )
    # 12 rows, 3 epochs, 2 of 8 layers; each row is also encoded before and after training.
    assert training_passes(bench, Variant("ce"), 8) == 12 * (6 + 3 * 3 * 2 + 2 * 2) / 8
    assert training_passes(bench, Variant("cider"), 8) == 12 * (3 * 2 * (6 + 3 * 2) + 2 * 8) / 8
    # Where passes with gradients are four times slower, only the updates cost more.
    assert training_passes(bench, Variant("ce"), 8, 4) == 12 * (6 + 4 * 3 * 3 * 2 + 2 * 2) / 8
    assert [duration(s) for s in (0.2, 100, 1000, 9000 + 600, 300_000)] == [
        *("1 second", "100 seconds", "17 minutes", "3 hours", "3 days")
    ]


def test_distances_are_medians_to_the_nearest_training_row():
    train, known = np.array([[0.0, 0], [10, 0]]), np.array([[0.0, 1], [10, 2], [13, 4]])
    outliers = {"far": np.array([[4.0, 0]]), "none kept": np.empty((0, 2))}
    found = Features(train, known, np.zeros(3), outliers).distances()
    assert found == pytest.approx({"Known test rows": 2, "far": 4})

import pytest

from examples import add_unknown, with_scikit_learn, with_trainer
from tests import tiny


@pytest.fixture
def data(tmp_path):
    return str(tiny.write_csv(tmp_path / "train.csv", *tiny.texts(60)))


def last_number(capsys):
    return float(capsys.readouterr().out.split()[-1])


def test_scikit_learn_searches_over_the_classifier(data, backbone, capsys):
    with_scikit_learn.main(data, backbone("bert"))
    assert last_number(capsys) > 0.6


def test_grod_trains_inside_the_trainer(data, backbone, capsys):
    with_trainer.main(data, backbone("bert"), "5e-3")
    assert last_number(capsys) > 0.9


def test_a_fine_tuned_classifier_gains_unknown(data, backbone, tmp_path, capsys):
    texts = [*tiny.texts(3, seed=1)[0], *tiny.off_topic(10)]
    add_unknown.main(backbone("bert", ("z", "a", "m")), data, str(tmp_path / "model"), *texts)
    unknown = [line.startswith("unknown") for line in capsys.readouterr().out.splitlines()]
    assert sum(unknown[:9]) < 3 < sum(unknown[9:])

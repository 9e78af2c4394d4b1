"""scikit-learn's metrics of labels, with rejection on."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

import grod
from tests import tiny
from tests.embedders.servers import bag_of_words

KNOWN, ODD = bag_of_words(tiny.texts(60)[0]), bag_of_words(tiny.off_topic(30))
LABELS = pytest.mark.parametrize(
    ("classes", "unknown"), [(["bill", "post", "key"], "something else"), ([3, 1, 2], -1)]
)


@LABELS
def test_a_rejected_known_input_counts_as_a_miss(classes, unknown):
    model, y = grod.Classifier(unknown_as=unknown, reject_rate=0.3, verbose=False), classes * 60
    found = cross_val_predict(model, KNOWN, y, cv=2)
    assert set(found) == {*classes, unknown}
    scoring = make_scorer(f1_score, average="macro", labels=classes)
    known_only = cross_val_score(model, KNOWN, y, cv=2, scoring=scoring, error_score="raise")
    assert known_only.mean() == pytest.approx(
        f1_score(y, found, labels=classes, average="macro"), abs=0.02
    )
    assert 0.6 < known_only.mean() < 0.95
    # "f1_macro" averages over a fourth class too, which no row truly has.
    plain = cross_val_score(model, KNOWN, y, cv=2, scoring="f1_macro", error_score="raise")
    assert plain == pytest.approx(known_only * 3 / 4)


@LABELS
def test_real_unknowns_are_one_more_class_of_f1_macro(classes, unknown):
    model = grod.Classifier(unknown_label=unknown, unknown_as=unknown, verbose=False)
    grid = {"reject_rate": [0.5, 0.05]}
    search = GridSearchCV(model, grid, scoring="f1_macro", cv=2, error_score="raise")
    search.fit(np.vstack([KNOWN, ODD]), classes * 60 + [unknown] * 30)
    assert search.best_params_ == {"reject_rate": 0.05}
    assert search.best_score_ > 0.9
    assert search.predict(ODD[:1]) == [unknown]
    assert search.best_estimator_.decide(ODD[:1])[0].label is None


@pytest.mark.parametrize(("classes", "unknown"), [("abc", -1), ([3, 1, 2], "unknown")])
def test_a_stand_in_of_another_type_than_the_labels_is_refused(classes, unknown):
    model = grod.Classifier(verbose=False).fit(KNOWN, list(classes) * 60)
    assert model.predict(ODD[:1]) == [None]
    with pytest.raises(grod.InputError, match="unknown_as must be like the labels"):
        model.set_params(unknown_as=unknown).predict(ODD)

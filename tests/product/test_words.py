import numpy as np

from grod.detector.decisions import Decisions
from grod.model.words import deciding_words


def strangest(text, **strangeness):
    def decide(texts):
        scores = [sum(x * each.lower().count(w) for w, x in strangeness.items()) for each in texts]
        return Decisions.of(np.ones((len(texts), 2)), np.array(scores, float))

    return [(each["word"], each["weight"]) for each in deciding_words(text, 0, True, decide)]


def test_a_word_counts_once_however_it_is_written():
    assert strangest("Poem, (poem) parcel... POEM! opera?", poem=1, opera=1) == [
        ("Poem", 0.75),
        ("opera", 0.25),
    ]


def test_function_words_are_shown_only_when_there_is_no_other():
    assert strangest("I'm the parcel of the comet", the=9, comet=1) == [("comet", 1)]
    assert strangest("is it the ?", the=9) == [("the", 1)]
    assert strangest("?!") == []

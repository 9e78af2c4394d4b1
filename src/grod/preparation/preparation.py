"""One model's way of reading texts: `learn` is for its own rows, and `read` for any others."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, cast

from grod.data import Examples, Input
from grod.data.joining import UNKNOWN_LABEL, digests_of
from grod.data.labels import fold
from grod.data.prepared import PreparedText, as_given
from grod.preparation.cleaning import clean
from grod.preparation.legibility import Legibility, symbols
from grod.preparation.spelling import Speller, english_words, is_common_english, prose_words

# A word is the model's own from this many distinct rows on. A row's rarer words are then mended
# as a new input's would be, which leaving one out relies on, and they are not stored.
FEWEST_ROWS = 2
# A vocabulary is of the data's language if it has this share of its words whole.
FAMILIAR_SHARE = 0.7
# A text of so many words is in another language if half of them are not everyday ones.
FOREIGN_WORDS = 3
# Where more of the rows than this are unreadable, such texts are what the model is for.
MOST_UNREADABLE, FEWEST_UNREADABLE = 0.01, 2
# Words are mended and learnt in this many characters of a text.
SCANNED_CHARACTERS = 20_000
# The mark of a word's start in SentencePiece, and in byte-level BPE.
_WORD_STARTS = "▁Ġ"
_LETTERS = re.compile(r"[^\W\d_]{3,}")


@dataclass(frozen=True, eq=False, repr=False)
class Preparation:
    raw: bool = False  # It leaves every input as it is.
    mends: bool = False  # typos, which it does in English only
    # The encoder's whole words and symbols, the commoner first, if it reads just one language.
    vocabulary: Sequence[str] = ()
    own_words: Sequence[str] = ()  # the commoner first
    # Those of `Legibility.marks` that training has shown, or None if every text counts as readable.
    marks: Sequence[str] | None = ()
    # Within a line, where for a multi-label model a greeting or thanks may be one of the labels.
    keeps_courtesies: bool = False

    @classmethod
    def for_encoder(cls, tokens: Mapping[str, int], texts: Sequence[Any]) -> Self:
        """One that has learnt nothing yet. `tokens` are a tokenizer's, and may be none."""
        words = _whole_words(tokens)
        vocabulary = [w for w in words if (w.isascii() and w.isalpha()) or symbols(w) == {w}]
        sample = (clean(as_given(text)[:2000]) for text in texts[:: len(texts) // 1000 + 1])
        found = [word for text in sample for word in _LETTERS.findall(text.lower())]

        def covers(known: Collection[str]) -> bool:
            return sum(word in known for word in found) >= FAMILIAR_SHARE * len(found)

        is_multilingual = sum(len(w) > 2 and not w.isascii() for w in words) > len(words) / 4
        if is_multilingual or not covers(set(vocabulary)):
            vocabulary = []
        return cls(mends=covers(english_words()), vocabulary=vocabulary)

    def read(self, inputs: Sequence[Input]) -> Sequence[Input]:
        """Texts as the embedder is to see them. Reading one again starts from what was given."""
        if self.raw:
            return inputs
        return [self._read(as_given(x)) if isinstance(x, str) else x for x in inputs]

    def read_examples(self, examples: Examples) -> Examples:
        return examples if self.raw else _with_inputs(examples, self.read(examples.inputs))

    def learn(
        self, examples: Examples, earlier_rows: int = 0, keep_spelling: bool = False
    ) -> tuple[Self, Examples]:
        """With what these rows teach, and the rows as it reads them.

        A row is marked unreadable if it would be so without itself, as a calibration row must be.
        """
        if self.raw:
            return self, examples
        given = [as_given(text) for text in cast(list[str], examples.inputs)]
        cleaned = [clean(text, self.keeps_courtesies) for text in given]
        known = [i for i, label in enumerate(examples.labels) if label != UNKNOWN_LABEL]
        distinct = list({fold(cleaned[i]): i for i in known}.values())
        new = self
        if self.mends and not keep_spelling:
            names = {examples.labels[i] for i in known}
            new = replace(self, own_words=self._words_with([cleaned[i] for i in distinct], names))
        texts = [new._mended(text) for text in cleaned]
        if self.marks is None:
            return new, _with_inputs(examples, list(map(PreparedText.of, texts, given)))
        marks = [new._legibility.marks(text) for text in texts]
        uses = Counter(mark for i in distinct for mark in marks[i] | symbols(texts[i]))
        seen = {*self.marks, *(mark for mark, rows in uses.items() if rows > 1)}
        alone = [bool(each) and seen.isdisjoint(each) for each in marks]
        most = max(FEWEST_UNREADABLE, MOST_UNREADABLE * (earlier_rows + len(distinct)))
        if sum(alone[i] for i in distinct) > most:
            new, alone = replace(new, marks=None), [False] * len(texts)
        else:
            new = replace(new, marks=sorted({*self.marks, *uses}))
        return new, _with_inputs(examples, list(map(PreparedText.of, texts, given, alone)))

    def is_foreign(self, text: str) -> bool:
        """Whether the text is in a language that the encoder lacks."""
        words = _LETTERS.findall(text[:1000].lower()) if self.vocabulary else []
        familiar = self._speller.everyday if self.mends else self._speller.known
        odd = [word for word in words if word not in familiar]
        if self.mends and len(words) >= FOREIGN_WORDS and 2 * len(odd) >= len(words):
            odd = [word for word in odd if not is_common_english(word)]
        # A script that is written without spaces has a word in every few characters.
        count = sum(1 if word.isascii() else len(word) // 4 + 1 for word in odd)
        total = count + len(words) - len(odd)
        return total >= FOREIGN_WORDS and 2 * count >= total

    def _read(self, given: str) -> str:
        text = self._mended(clean(given, self.keeps_courtesies))
        if self.marks is None or not (marks := self._legibility.marks(text)):
            return PreparedText.of(text, given)
        return PreparedText.of(text, given, unreadable=marks.isdisjoint(self.marks))

    def _mended(self, text: str) -> str:
        start = text[:SCANNED_CHARACTERS]
        mended = self._speller.mend(start) if self.mends else start
        # Mending another language's words would only make it look familiar.
        if mended == start or self.is_foreign(mended):
            return text
        return mended + text[SCANNED_CHARACTERS:]

    def _words_with(self, texts: Iterable[str], class_names: Iterable[str]) -> list[str]:
        rows = ({w[0].lower() for w in prose_words(text[:SCANNED_CHARACTERS])} for text in texts)
        uses = Counter(word for row in rows for word in row)
        common = sorted((w for w in uses if uses[w] >= FEWEST_ROWS), key=lambda w: (-uses[w], w))
        named = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}", " ".join(sorted(class_names)))
        return list(dict.fromkeys([*self.own_words, *common, *map(str.lower, named)]))

    def __getstate__(self) -> dict[str, Any]:
        """Without the tables and caches, which are built again on use."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.own_words, self.vocabulary)

    @cached_property
    def _legibility(self) -> Legibility:
        return Legibility(self._speller.known, self.vocabulary)


RAW = Preparation(raw=True)


def _whole_words(tokens: Mapping[str, int]) -> list[str]:
    ordered = sorted(tokens, key=tokens.__getitem__)
    starts = [token[1:] for token in ordered if token[:1] in _WORD_STARTS]
    if len(starts) > len(ordered) / 10:
        ordered = starts + [token for token in ordered if len(token) == 1]
    return list(dict.fromkeys(token.lower() for token in ordered if token))


def _with_inputs(examples: Examples, texts: Sequence[Input]) -> Examples:
    inputs = list(texts)
    return replace(examples, inputs=inputs, hashed=(inputs, digests_of(examples)))

"""Notice when much of the input is in a language that the encoder lacks."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Sequence

from grod.data import Input
from grod.errors import option
from grod.options import MULTILINGUAL_BACKBONE
from grod.preparation import Preparation

log = logging.getLogger(__name__)

WINDOW = 500
# The warning comes at the first share of recent texts, and again only after a fall to the second.
MUCH, LITTLE = 0.2, 0.05
FEWEST_TEXTS = 3


class LanguageWatch:
    """It lasts as long as its model, so a server that decides a text at a time warns once too."""

    def __init__(self, preparation: Preparation) -> None:
        self._preparation, self._has_warned = preparation, False
        self._recent: deque[bool] = deque(maxlen=WINDOW)

    def observe(self, inputs: Sequence[Input]) -> None:
        if not self._preparation.vocabulary:
            return
        self._recent.extend([self._preparation.is_foreign(str(text)) for text in inputs])
        foreign, total = self._recent.count(True), len(self._recent)
        if self._has_warned:
            self._has_warned = foreign > LITTLE * total
        elif foreign and foreign >= max(MUCH * total, min(FEWEST_TEXTS, total)):
            self._has_warned = True
            which = f"{foreign} of the last {total} texts seem" if total > 1 else "This text seems"
            log.warning(
                f"{which} to be in a language that the model's encoder lacks, and such texts are "
                "rejected or misrouted. To read them, train again with the multilingual "
                f"{option('backbone', MULTILINGUAL_BACKBONE)}."
            )

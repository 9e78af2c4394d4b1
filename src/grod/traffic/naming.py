"""Name groups of texts by the words that set them apart."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count

from grod.data.labels import fold, label_key

MOST_WORDS, LONGEST_WORD = 3, 24
# A word joins a name if it weighs at least this share of the best word.
SMALLEST_SHARE = 0.45
TEXTS_READ, CHARACTERS_READ = 200, 1000
# English words that never say what a message is about. The list is model-written.
STOP_WORDS = """
a about above across after again against all almost along already also although always am among an
and another any anyone anything anyway anywhere are around as at be became because become becomes
been before behind being below beside besides between beyond both but by can cannot cant could did
do does don't done down due during each eg either else enough etc even ever every everyone
everything everywhere except few first five for found four from further get give go had has have he
hello her here hers herself hey hi him himself his how however i i'm ie if im in indeed into is it
its itself just keep know last least less like made many may me might mine more most much must my
myself need neither never next no nobody none nor not nothing now of off often on once one only onto
or other others otherwise our ours ourselves out over own part per perhaps please pls plz put rather
re same see seem seemed seems several she should show since so some somehow someone something
sometimes somewhere still such take tell ten than thanks that the their them themselves then there
therefore these they this those though three through thru thus to together too toward towards two
under until up upon us very via want was we well were what whatever when whenever where wherever
whether which while who whoever whole whom whose why will with within without would yet you your
yours yourself
"""
_SPACELESS = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2,}")


def names_from_words(groups: Sequence[Sequence[str]], others: Sequence[str]) -> list[str]:
    """A few words for each group, whose texts come the most typical first. A name may be empty.

    `others` are texts from outside the groups, which show what words are common.
    """
    dull = set(STOP_WORDS.split())
    read = [[_words(text) for text in texts[:TEXTS_READ]] for texts in groups]
    everything = [words for texts in read for words in texts] + [_words(text) for text in others]
    overall = Counter(word for words in everything for word in words)

    def name(texts: list[list[str]]) -> str:
        counts = Counter(word for words in texts for word in words)
        for plural in [w for w in counts if w.endswith("s") and len(w) > 3 and w[:-1] in counts]:
            counts[plural[:-1]] += counts.pop(plural)
        telling = [w for w in counts if w.removesuffix("'s") not in dull and len(w) > 1]
        shared = [w for w in telling if counts[w] > 1]
        weights = {
            word: counts[word] * math.log(1 + len(everything) / overall[word])
            for word in shared or telling or counts
        }
        chosen: list[str] = []
        for word in sorted(weights, key=lambda word: -weights[word])[: 3 * MOST_WORDS]:
            # "deliver" and "delivery" say one thing.
            is_new = not any(word.startswith(w[:5]) or w.startswith(word[:5]) for w in chosen)
            if is_new and weights[word] >= SMALLEST_SHARE * weights[(chosen or [word])[0]]:
                chosen.append(word)
        chosen = chosen[:MOST_WORDS]
        fullest = max(texts, key=lambda words: len(set(chosen) & set(words))) + chosen
        return " ".join(sorted(chosen, key=fullest.index))

    return [name(texts) for texts in read]


def distinct_names(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Number the empty and the repeated names, as `update` would merge equal ones."""
    used, result = set(map(label_key, taken)), []
    for name in names:
        spellings = (
            f"{name or 'group'} {n}" if n > 1 or not name else name for n in count(start=1)
        )
        result.append(next(each for each in spellings if label_key(each) not in used))
        used.add(label_key(result[-1]))
    return result


def _words(text: str) -> list[str]:
    """Each word once, in order. Scripts without spaces give pairs of characters."""
    text = fold(text[:CHARACTERS_READ]).replace("’", "'")
    text = _SPACELESS.sub(
        lambda run: " ".join(["", *(run[0][i : i + 2] for i in range(len(run[0]) - 1)), ""]), text
    )
    # Letters, their accents and emoji stay.
    kept = (c if c == "'" or _is_part_of_word(c) else " " for c in text)
    words = (word.strip("'")[:LONGEST_WORD] for word in "".join(kept).split())
    return list(dict.fromkeys(word for word in words if word and not word.isdigit()))


def _is_part_of_word(character: str) -> bool:
    return character.isalnum() or unicodedata.category(character) in ("Mn", "Mc", "So")

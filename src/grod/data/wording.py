"""What a text says, apart from its punctuation, courtesies and numbers.

Saved fingerprints are hashes of these forms, so a change here loses matches with older models.
"""

from __future__ import annotations

import re
import unicodedata
import zlib
from itertools import accumulate, groupby

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_DIGIT = re.compile(r"\d")
# Accents, apostrophes, invisible joiners and the selectors of an emoji's style.
_IGNORED = re.compile("[\u0300-\u036f'’`\u00ad\u200b-\u200f\ufe0e\ufe0f]")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")  # Thai, Japanese and Chinese
_ID_LENGTH, _ASIDE_WORDS, _SIGNATURE_WORDS = 4, 5, 12


class _Spelling(dict[int, str]):
    """A table for `str.translate` that leaves words between spaces, and a clause on each line."""

    def __missing__(self, code: int) -> str:
        character, category = chr(code), unicodedata.category(chr(code))
        if _IGNORED.match(character):
            spelt = ""
        elif character in ",.!?:;\n–—。、،؟।":
            spelt = "\n"
        elif category in ("So", "Cn"):  # An emoji that is newer than this Python is "Cn".
            spelt = f"\n{character} "
        elif _UNSPACED.match(character) or character == "+":
            spelt = f" {character} "
        else:
            spelt = character if category[0] in "LMN" else " "
        return self.setdefault(code, spelt)


_SPELLING = _Spelling()


def _spelt(text: str) -> str:
    text = unicodedata.normalize("NFKD", text).casefold()
    if "@" in text:  # An address then counts as any other id does.
        text = _ADDRESS.sub(lambda found: f" {zlib.crc32(found[0].encode()):010} ", text)
    return text.translate(_SPELLING)


def _phrases(listed: str) -> set[tuple[str, ...]]:
    return {tuple(phrase.split()) for phrase in _spelt(listed).splitlines() if phrase.strip()}


_PLEASE = {"please", "pls", "plz", "kindly", "bitte", "svp"}
# These go with a greeting or a request, and are neither by themselves.
_MINOR = _phrases("dear, team, there, sir, madam, maam, mam, guys, folks, everyone")
_MINOR |= {(word,) for word in _PLEASE}
_COURTESIES = _MINOR | _phrases("""
    hi, hii, hiii, hello, helo, hey, hiya, howdy, greetings, good morning, good afternoon,
    good evening, good day, excuse me, sorry, quick question, thanks, thank you, thankyou, thank u,
    thx, thanx, ty, tia, many thanks, thanks a lot, thanks so much, thanks in advance, thanks again,
    thank you very much, thank you so much, thank you in advance, much appreciated, cheers, regards,
    kind regards, best regards, warm regards, best wishes, sincerely, bye, goodbye,
    hola, buenos días, buenas tardes, buenas noches, por favor, gracias, muchas gracias, saludos,
    bonjour, bonsoir, salut, s'il vous plaît, s'il te plaît, merci, merci beaucoup, cordialement,
    hallo, guten Tag, guten Morgen, guten Abend, danke, danke schön, vielen Dank, viele Grüße,
    mit freundlichen Grüßen, olá, oi, bom dia, boa tarde, boa noite, obrigado, obrigada, ciao,
    buongiorno, buonasera, per favore, grazie, grazie mille, hoi, bedankt, alstublieft, dzień dobry,
    proszę, dziękuję, merhaba, lütfen, teşekkürler, halo, terima kasih, xin chào, cảm ơn, привет,
    здравствуйте, добрый день, пожалуйста, спасибо, مرحبا, السلام عليكم, من فضلك, شكرا, namaste,
    नमस्ते, कृपया, धन्यवाद, 你好, 您好, 请问, 请, 谢谢, 謝謝, こんにちは, すみません, ありがとう,
    ありがとうございます, お願いします, よろしくお願いします, 안녕하세요, 감사합니다
""")
_FIRST_WORDS, _LAST_WORDS = ({phrase[end] for phrase in _COURTESIES} for end in (0, -1))
_LENGTHS = range(max(map(len, _COURTESIES)), 0, -1)


def forms(text: str) -> list[str]:
    """The message's letters and its template, then its templates without an aside at either end."""
    spelt = _spelt(text)
    words = spelt.split()
    if not words:  # The punctuation is the message, as in ":(".
        return ["".join(text.split()).rstrip(".") or "."] * 2
    start, end = _message(words, 0, len(words))
    message = words[start:end]
    found = [_letters(message), _template(message)]
    if "\n" in spelt.strip():
        ends = accumulate(len(clause.split()) for clause in spelt.split("\n"))
        for part in _parts(words, start, end, sorted({at for at in ends if start < at < end})):
            found.append(_template(words[slice(*_message(words, *part))]))
    return found


def _message(words: list[str], start: int, end: int) -> tuple[int, int]:
    """The span without courtesies at its ends. If there is nothing else, it is the last of them."""
    last = start, end
    while start < end and (size := _courtesy(words, start, end)):
        if (words[start],) not in _MINOR:
            last = start, start + size
        start += size
    while start < end and words[end - 1] in _LAST_WORDS:
        sizes = (n for n in _LENGTHS if n < end - start)
        if not (size := next((n for n in sizes if tuple(words[end - n : end]) in _COURTESIES), 0)):
            break
        end -= size
    return (start, end) if start < end else last


def _courtesy(words: list[str], start: int, end: int) -> int:
    """How many words the courtesy has that begins at `start`, or 0."""
    if words[start] not in _FIRST_WORDS:
        return 0
    sizes = (n for n in _LENGTHS if n <= end - start)
    return next((n for n in sizes if tuple(words[start : start + n]) in _COURTESIES), 0)


def _parts(words: list[str], start: int, end: int, breaks: list[int]) -> set[tuple[int, int]]:
    """The spans without a short first or last clause, which may be a courtesy that no list has."""
    if not breaks:
        return set()
    first, last = breaks[0], breaks[-1]
    starts, ends = {start}, {end}
    is_name = start > 0 and first - start == 1  # As in "Hi Anna, ..."
    if is_name or first - start <= min(_ASIDE_WORDS, end - first - 1):
        starts.add(first)
    signed = [  # As in "... Thanks Anna", or "... Kind regards," and some lines.
        at
        for at in breaks[-_SIGNATURE_WORDS:]
        if end - at <= _SIGNATURE_WORDS and (words[at],) not in _MINOR
        if (size := _courtesy(words, at, end)) and at + size in (*breaks, end - 1)
    ]
    if signed or end - last <= min(_ASIDE_WORDS, last - start - 1):
        ends.add(signed[-1] if signed else last)
    return {(a, b) for a in starts for b in ends if a < b} - {(start, end)}


def _letters(words: list[str]) -> str:
    letters = "".join([word for word in words if word not in _PLEASE])
    # "1.5" is not "15".
    return letters if letters and not letters.isdigit() else " ".join(words)


def _template(words: list[str]) -> str:
    """The letters with each number blanked, unless the numbers are much of what is said."""
    if not _DIGIT.search(letters := _letters(words)):
        return letters
    kept, spare = [], 0
    for is_number, run in groupby(words, lambda word: bool(_DIGIT.search(word))):
        found = [word for word in run if word not in _PLEASE]
        kept += ["#"] if is_number else found
        # "order 83412" is a template, and "option 2" is not.
        spare += (-1 if len("".join(found)) >= _ID_LENGTH else -2) if is_number else len(found)
    return "".join(kept) if spare >= 0 else letters

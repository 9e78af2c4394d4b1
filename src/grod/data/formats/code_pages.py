"""Tell the Windows, DOS and Mac code pages apart."""

import re

from charset_normalizer import from_bytes

_OTHER_SCRIPTS = (
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "koi8_r", "cp866"),
    *("cp932", "gb18030", "euc_kr", "cp950"),
)
# The letters beyond ASCII of the languages that each Latin code page is used for.
_WESTERN = (
    *("áéíóúñüªº", "áâãàçéêíóôõúüªº", "àâæçéèêëîïôœùûüÿ", "äöüßé", "àèéìíòóùú", "åäöéü"),
    *("æøåé", "áéíóúýþæöð", "àçèéíïòóúü", "éèëïóöü"),
)
_ALPHABETS = {
    "cp1252": _WESTERN,
    "cp1250": ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíĺľňóôŕšťúýž", "áéíóöőúüű", "ăâîşţ", "čćđšž"),
    "cp1254": ("çğıİöşüâî",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž", "äöõüšž"),
    "mac_roman": _WESTERN,
    "cp850": _WESTERN,
}
_PUNCTUATION = "\xa0‘’‚“”„–—…•€£¥°«»¿¡©®™§±×·½¼²³´µ"


def guess_code_page(sample: bytes) -> str:
    """charset-normalizer is good at scripts, but on short texts it confuses the Latin code pages.

    Those are told apart by which of them spells the sample in one language's alphabet.
    """
    high = len(re.findall(rb"[\x80-\xff]", sample))
    # Other scripts fill whole words with high bytes. Accents come one or two at a time.
    in_runs = sum(map(len, re.findall(rb"(?:[\x80-\xff][\x40-\x7e]?[\x80-\xff]){2,}", sample)))
    fits = {page: _fit(sample.decode(page, "replace"), page) for page in _ALPHABETS}
    latin = max(fits, key=lambda page: fits[page])
    if in_runs > high / 2 and high >= 8:
        whole = sample[: sample.rfind(b"\n") + 1] or sample
        if best := from_bytes(whole, cp_isolation=list(_OTHER_SCRIPTS)).best():
            # cp949 extends EUC-KR so far that Japanese would pass for it.
            return "cp949" if best.encoding == "euc_kr" else best.encoding
    # A few stray bytes fit some code page by chance, so the usual one needs beating clearly.
    return latin if fits[latin] >= max(0.9 * high, fits["cp1252"] + 1, 3) else "cp1252"


def _fit(text: str, page: str) -> int:
    """How many characters beyond ASCII are punctuation, or letters of the best alphabet."""
    letters, marks = [], 0
    for match in re.finditer(r"[^\x00-\x7f]", text):
        char, start = match[0], match.start()
        before, after = text[start - 1 : start], text[start + 1 : start + 2]
        if char in _PUNCTUATION:
            marks += char in "\xa0’´–—…" or not (before.isalpha() and after.isalpha())
        # Capitals, and the Icelandic þ that shares a byte with the Turkish ş, begin words.
        elif not ((char.isupper() or char == "þ") and before.islower()):
            letters.append(char if char == "İ" else char.lower())
    return marks + max(sum(c in alphabet for c in letters) for alphabet in _ALPHABETS[page])

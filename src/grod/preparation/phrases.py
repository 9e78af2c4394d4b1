"""What mail clients and people write around a message.

The phrases of each language come from mail-parser-reply. Its own parser is not used: it matches
them against the whole text, in more than linear time, and takes a line such as "Take it back" or
"- first" for the start of a signature. Here each is matched against one short line.
"""

from __future__ import annotations

import re
import unicodedata
from functools import cache

from mailparser_reply.constants import MAIL_LANGUAGES

LONGEST_LINE = 200
_MORE = {
    "wrote_header": [
        r"(?:El|Em|Am|Le|Il|Op|Den|W dniu) .*\d.* (?:escribió|escreveu|schrieb|a écrit|ha scritto"
        r"|schreef|geschreven|skrev|pisze|napisał(?:\(a\))?)\b.*:",
        r".*\d.* (?:wrote|написал(?:\(а\)|а)?|пишет) ?:",
        r".*<[^<>@]+@[^<>@]+>(?: wrote| writes)? ?:",
    ],
    "signatures": [
        r"(?:(?:with )?(?:best|kind|kindest|warm|warmest|many) )?(?:regards|wishes|thanks)",
        r"(?:thanks|thank you)(?: (?:so|very) much| a lot| again| in advance| for your \w+)?",
        r"thanks (?:and|&) (?:best |kind )?regards|(?:yours )?(?:sincerely|faithfully|truly)",
        r"sincerely yours|cheers|thx|rgds|respectfully|take care|have a (?:nice|good|great) day",
        r"(?:vielen )?dank(?:e)?|freundliche grüße|mfg|merci(?: beaucoup| d'avance)?",
        r"bien (?:cordialement|à vous)|grazie|(?:distinti )?saluti|obrigad[oa]|atenciosamente",
        r"(?:met vriendelijke )?groet(?:en|jes)?|с уважением|спасибо",
    ],
    "sent_from": ["Sent (?:from|via|with|using)"],
}
GREETINGS = (
    "hi+|hello+|hey+|hiya|dear|greetings|good (?:morning|afternoon|evening|day)"
    "|to whom it may concern|hallo|guten (?:tag|morgen|abend)|sehr geehrte[rs]?|liebe[rs]?"
    "|bonjour|bonsoir|salut|chère?|hola|buen[oa]s (?:días|tardes|noches)|estimad[oa]s?|ciao"
    "|buongiorno|buonasera|salve|gentile|olá|oi|bom dia|boa (?:tarde|noite)|prezad[oa]s?|hoi|beste"
    "|geachte|hej|hejsan|kære|dzień dobry|witam|szanown[aiy]|dobrý den|ahoj|здравствуйте"
    "|добрый день|привет|你好|您好|こんにちは|안녕하세요"
)
# Whom a greeting may address without a capital letter.
ADDRESSEES = (
    "all|there|team|everyone|folks|guys|sirs?|madam|ma'?am|mam|support|customer|services?|care"
    "|help|desk|again|or|and|und|zusammen|à|tous|a|todos|equipo|heer|mevrouw|[/&]"
)


@cache
def phrases(kind: str) -> re.Pattern[str]:
    """One pattern for every language. `kind` is a key of the library's table."""
    found = [language.get(kind) or [] for language in MAIL_LANGUAGES.values()]
    listed = [each for some in found for each in ([some] if isinstance(some, str) else some)]
    if kind == "signatures":  # The caller allows for any punctuation.
        listed = [unicodedata.normalize("NFKC", each).rstrip(",.") for each in listed]
        listed = [each for each in listed if not each.startswith("/")]  # "/Anna" may be a path.
    if kind == "sent_from":
        listed = [each.removesuffix(".*") for each in listed]
    joined = "|".join(f"(?:{each})" for each in (*listed, *_MORE.get(kind, ())))
    return re.compile(unicodedata.normalize("NFKC", joined), re.IGNORECASE)


_CODE = re.compile(
    r"[{}`\\]|=[^=]|::|->|\w\(.{0,80}\)[;:]?$|\w[._]\w+\(|^\s*(?:>>>|\$ |at \S+[.(]|File \")"
    r"|\b(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|Traceback)\b|(?:Error|Exception|\berror):"
    r"|\d\d:\d\d:\d\d"
)
_LINK = re.compile(r"(?:https?://|www\.)\S+")


def is_code(line: str) -> bool:
    """Whether a line looks like code or a log."""
    return bool(_CODE.search(_LINK.sub("", line[:LONGEST_LINE])))

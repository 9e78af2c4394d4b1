"""Tell what the sender wrote from the earlier mail that it quotes."""

from __future__ import annotations

import re

from grod.preparation.phrases import LONGEST_LINE, is_code, phrases
from grod.preparation.signatures import without_frame

# A quote that starts further down than this is past what an encoder reads.
SCANNED_LINES = 400
# A forward of a forward is opened so many times.
DEEPEST = 3
_RULE = re.compile(r"[-_=*]{5,}")
_BANNER = r"-{{2,}} ?(?:{0}) ?-{{2,}}|(?:{0}) ?:"
_ORIGINAL = re.compile(
    _BANNER.format(
        "original (?:message|mail)|reply message|ursprüngliche nachricht|message d'origine"
        "|mensaje original|messaggio originale|mensagem original|oorspronkelijk bericht"
        "|oprindelig meddelelse|ursprungligt meddelande|исходное сообщение|原始邮件"
    )
    + r"|.{0,12}(?:type your reply|reply|write) above this line.{0,30}",
    re.IGNORECASE,
)
_FORWARD = re.compile(
    _BANNER.format(
        "(?:begin )?forwarded message|weitergeleitete nachricht|anfang der weitergeleiteten \\S+"
        "|message transféré|début du message réexpédié|(?:inicio del )?mensaje reenviado"
        "|messaggio inoltrato|mensagem encaminhada|(?:begin )?doorgestuurd bericht"
        "|vidarebefordrat meddelande|пересылаемое сообщение"
    ),
    re.IGNORECASE,
)
_FIELD = re.compile(r"\*{0,2}([^\W\d][\w -]{0,18}?) ?:\*{0,2} ?(.*)")
_SUBJECT = re.compile(
    "subject|betreff|objet|asunto|oggetto|assunto|onderwerp|emne|ämne|temat|předmět|тема|主题|제목",
    re.IGNORECASE,
)
_MOST_FIELDS = 12
# A note that only points to what follows, or the subject of a mail that has no note.
_POINTER = re.compile(
    r"(?:re|fwd?|aw|wg|tr|rv) ?:.*|(?:\W*(?:fyi|fya|please|pls|can|could|you|see|read|check|the|my"
    r"|message|e?mail|below|above|this|handle|advise|help|with|forwarding|as|per|any|updates?|on"
    r"|following|up|bump|reminder|siehe|unten|voir|ci-dessous)\b){1,10}\W*",
    re.IGNORECASE,
)
_QUOTE_MARK = re.compile(r"^\s*> ?")


def own_words(text: str, depth: int = 0) -> str:
    """Without quotes, greeting, signature and disclaimers, unless the quote is the message."""
    if "\n" not in text:
        return text
    lines = text.split("\n")
    own, quoted, is_forward = _divided(lines)
    said = "\n".join(without_frame(own)).strip()
    is_pointer = not said or (len(said) < LONGEST_LINE and _POINTER.fullmatch(said))
    if not (quoted and (is_forward or is_pointer)):
        return said
    inner = "\n".join(quoted).strip()
    inner = (depth < DEEPEST and own_words(inner, depth + 1)) or inner
    is_subject = said.partition(":")[0].strip().isalpha() and ":" in said
    return f"{said}\n{inner}" if said and (is_subject or not is_pointer) else inner or said


def _divided(lines: list[str]) -> tuple[list[str], list[str], bool]:
    """The sender's lines, the quoted ones without their marks, and whether those are a forward."""
    in_code = False
    for at in range(min(len(lines), SCANNED_LINES)):
        line = lines[at].strip()
        in_code ^= line.startswith("```")
        if in_code or not line or len(line) > LONGEST_LINE:
            continue
        bare, above = line.lstrip("> "), lines[:at]
        if (is_forward := bool(_FORWARD.fullmatch(bare))) or _ORIGINAL.fullmatch(bare):
            return above, _below_header(_unquoted(lines[at + 1 :])), is_forward
        if _is_header(lines, at):
            return above, _below_header(lines[at:]), False
        if size := _attribution(lines, at):
            below = lines[at + size :]
            if not next(filter(str.strip, below), "").lstrip().startswith(">"):
                return above, below, False
            # The answer may stand under the quote, or between its parts.
            answers = [each for each in below if not _QUOTE_MARK.match(each)]
            return above + answers, _unquoted([*filter(_QUOTE_MARK.match, below)]), False
    return _without_bare_quote(lines)


def _attribution(lines: list[str], at: int) -> int:
    """How many lines "On Monday, Ann wrote:" takes here. Clients wrap a long one."""
    for size in (1, 2):
        parts = [line.strip().lstrip("> ") for line in lines[at : at + size]]
        said = " ".join(parts)
        if not (all(parts) and said.endswith(":") and len(said) <= LONGEST_LINE):
            continue
        # The line before a whole attribution is the sender's own.
        if size == 2 and not (re.search(r"\d:\d\d", parts[0]) and re.search(r"\d{4}", parts[0])):
            continue
        following = next(filter(str.strip, lines[at + size : at + size + 3]), "")
        is_quote = following.lstrip().startswith(">")
        # Without a time or a quote, it may be the sender's "On the form you wrote:".
        if not (is_quote or re.search(r"\d[:.]\d\d|@", said)) or is_code(re.sub(r":\d", "", said)):
            continue
        if phrases("wrote_header").fullmatch(said) or (is_quote and said.endswith(" wrote:")):
            return size
    return 0


def _fields(lines: list[str], at: int) -> list[re.Match[str]]:
    """Those of a header that starts here. Each may be a paragraph, as HTML makes them."""
    fields = []
    for line in lines[at : at + _MOST_FIELDS]:
        if not (field := _FIELD.fullmatch(line.strip()[:LONGEST_LINE])):
            break
        fields.append(field)
    return fields


def _is_header(lines: list[str], at: int) -> bool:
    """Outlook's "From:", "Sent:", "To:" and "Subject:", and not a journey's "From:" and "To:"."""
    if len(fields := _fields(lines, at)) < 2:
        return False
    block = "\n".join(field[0] for field in fields)
    has_subject = any(_SUBJECT.fullmatch(field[1]) for field in fields)
    if len(fields) + has_subject + ("@" in block) < 4 or not (has_subject or "@" in block):
        return False
    return bool(phrases("from_header").match(block))


def _below_header(lines: list[str]) -> list[str]:
    """The subject and the body."""
    at = next((i for i, x in enumerate(lines) if x.strip() and not _RULE.fullmatch(x.strip())), 0)
    if not _is_header(lines, at):
        return lines
    fields = _fields(lines, at)
    return [f[2] for f in fields if _SUBJECT.fullmatch(f[1])] + lines[at + len(fields) :]


def _unquoted(lines: list[str]) -> list[str]:
    is_quoted = next(filter(str.strip, lines), "").lstrip().startswith(">")
    return [_QUOTE_MARK.sub("", line) for line in lines] if is_quoted else lines


def _without_bare_quote(lines: list[str]) -> tuple[list[str], list[str], bool]:
    """A last block of ">" lines with no attribution, if it is prose that nothing introduces."""
    at = len(lines)
    while at and (not lines[at - 1].strip() or lines[at - 1].startswith(">")):
        at -= 1
    quoted = _unquoted(lines[at:])
    is_prose = any(line.rstrip().endswith((".", "?", "!")) for line in quoted)
    if not is_prose or any(map(is_code, lines[:SCANNED_LINES] + quoted[:SCANNED_LINES])):
        return lines, [], False
    if at and lines[at - 1].rstrip().endswith(":"):  # As in "The app says:".
        return lines, [], False
    return lines[:at], quoted, False

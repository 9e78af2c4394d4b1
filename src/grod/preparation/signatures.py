"""The lines around a mail's message: its greeting, signature, footer and disclaimers."""

from __future__ import annotations

import re
from itertools import groupby

from grod.preparation.courtesies import is_greeting, is_name, is_sign_off
from grod.preparation.phrases import LONGEST_LINE, is_code, phrases

SIGNATURE_LINES, LONGEST_NOTICE = 16, 2000
_DELIMITER = re.compile(r"--|[-_=*~—]{2,}")
_CONTACT = re.compile(r"\w@\w|www\.|https?://|\d[\d ().-]{5,20}\d| \| ")
_DEVICE = re.compile(
    r"(?i)phone|ipad|android|outlook|\bmail|galaxy|samsung|mobil|tablet|blackberry|gmail|huawei"
)
# A notice has two of these, and a customer's own words seldom have any.
_LEGAL = re.compile(
    r"(?i)confidential|privileged|intended (?:solely|only|recipient|for)|addressee|named recipient"
    r"|(?:notify|tell|contact|inform|recogni[sz]e|know|trust) the sender|prohibited|unauthori[sz]ed"
    r" (?:use|review|disclosure)|(?:any|its|open|opening) attachments|virus|liability|disclaimer"
    r"|registered (?:in|office|number)|before printing|the environment|originated from"
    r"|outside (?:of )?(?:the|your|our) organi[sz]ation|external (?:e-?mail|sender)|click(?:ing)? "
    r"(?:on )?links|you (?:have )?received this|you are receiving this|to unsubscribe|scanned"
    r"|vertraulich|adressat|absender|irrtümlich|confidentiel|destinataire|expéditeur|confidencial"
    r"|destinatario|remitente|riservat|mittente|vertrouwelijk|geadresseerde|afzender"
)
_LAST_LINE_END = re.compile(r"[.!] ?\n")
_FIRST_PERSON = re.compile(r"\b(?:I|i|[Mm]y|me|[Ii]ch|[Mm]eine?|[Jj]e|[Mm]on)\b")
_SEQUEL = re.compile(r"(?i)p\.? ?s\b|#+ ")  # a postscript, or a heading in Markdown
_PICTURE = re.compile(r"\[(?:cid|image):[^\]]*\]")


def without_frame(lines: list[str]) -> list[str]:
    paragraphs = [[*run] for _, run in groupby(lines, lambda line: bool(line.strip()))]
    kept = map(_without_notice, paragraphs)
    lines = [line for each in kept for line in each if not _is_footer(line.strip())]
    written = [i for i, line in enumerate(lines) if line.strip()]
    # The first line may be a subject.
    if (
        greeting := next((i for i in written[:2] if is_greeting(lines[i].strip())), None)
    ) is not None:
        written.remove(greeting)
        lines[greeting] = ""
    if start := _signature_start(lines, written):
        end = next((i for i in written if i > start and _is_message(lines, start, i)), len(lines))
        lines[start:end] = []
    while lines and (not lines[-1].strip() or _DELIMITER.fullmatch(lines[-1].strip())):
        lines.pop()
    return lines


def _without_notice(paragraph: list[str]) -> list[str]:
    """A disclaimer, or a gateway's warning of mail from outside, may share it with the message."""
    text = "\n".join(paragraph)
    if len(text) > LONGEST_NOTICE or not (cues := [*_LEGAL.finditer(text.replace("\n", " "))]):
        return paragraph
    start = max(text.rfind(mark, 0, cues[0].start()) + 1 for mark in ("\n", ". ", "? ", "! "))
    end = found.end() if (found := _LAST_LINE_END.search(text, cues[-1].end())) else len(text)
    notice = text[start:end].strip()
    is_headed = bool(phrases("disclaimers").match(notice))
    if len({cue[0].lower() for cue in cues}) + is_headed < 2 or _FIRST_PERSON.search(notice):
        return paragraph
    return (text[:start] + text[end:]).splitlines()


def _is_footer(line: str) -> bool:
    """As "Sent from my iPhone" is, and "Sent from my savings account" is not."""
    if len(line) > LONGEST_LINE // 2:
        return False
    if _DEVICE.search(line) and len(line.split()) <= 10:
        return bool(phrases("sent_from").match(line))
    return bool(_PICTURE.fullmatch(line))


def _signature_start(lines: list[str], written: list[int]) -> int | None:
    """At a sign-off, at "--", or at a name with contact details under it. Never the first line."""
    candidates = written[1:]
    for place, at in list(enumerate(candidates))[-2 * SIGNATURE_LINES :]:
        line, below = lines[at].strip(), [lines[i] for i in candidates[place + 1 :]]
        if is_sign_off(line):
            return at
        if len(below) > SIGNATURE_LINES or any(map(is_code, below)):
            continue
        if line == "--":
            return at
        is_apart = not lines[at - 1].strip() and not lines[written[place]].rstrip().endswith(":")
        is_card = is_apart and (is_name(line) or _DELIMITER.fullmatch(line))
        contacts = (_CONTACT.search(each[:LONGEST_LINE]) for each in below)
        if is_card and any(contacts) and not any(map(_is_sentence, below)):
            return at
    return None


def _is_message(lines: list[str], signature: int, at: int) -> bool:
    """Whether the message goes on here, with a postscript, a log or a further sentence."""
    line = lines[at].strip()
    if is_code(line) or _SEQUEL.match(line) or at - signature > 2 * SIGNATURE_LINES:
        return True
    if len(line) > LONGEST_LINE and not _LEGAL.search(line[:LONGEST_NOTICE]):
        return True
    if lines[signature].strip() == "--" or not _is_sentence(line):
        return False
    # Under a name, a sentence is the firm's slogan, unless the sender speaks in it.
    is_signed = any(map(str.strip, lines[signature + 1 : at]))
    return not is_signed or bool(_FIRST_PERSON.search(line))


def _is_sentence(line: str) -> bool:
    words = line[:LONGEST_LINE].split()
    small = sum(word[0].islower() and word.strip(".,!?").isalpha() for word in words)
    return line.rstrip().endswith("?") or (small >= 3 and 2 * small >= len(words))

"""HTML to text. Tags that a text only mentions, as a bug report's code does, stay."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping

_PARAGRAPHS = {"p", "blockquote", "pre", "ul", "ol", "table", "hr", *(f"h{n}" for n in range(1, 7))}
_LINES = {"div", "tr", "li", "dt", "dd", "center", "section", "article", "header", "footer"}
_HIDDEN = {"head", "title", "style", "script", "xml", "template", "svg"}
_INLINE = {"html", "body", "span", "font", "a", "b", "i", "u", "em", "strong", "td", "o:p"}
_NAMES = "|".join(sorted(_PARAGRAPHS | _LINES | _INLINE | {"head", "style"}))
_OPENING = re.compile(rf"(?i)<(?:!doctype html|meta|br|{_NAMES})[\s/>]")
_CLOSING = re.compile(rf"(?i)</(?:{_NAMES})>|<br\b[^<>]{{0,80}}>")
_BREAK = re.compile(r"(?i)<br ?/?>")
# With its semicolon only, or a link's "&copy=1" would be one.
_ENTITY = re.compile(r"&(?:[A-Za-z]{2,8}|#\d{2,7}|#[xX][\dA-Fa-f]{2,6});")
_CODE_SPAN = re.compile(r"```|`<")
_UNSEEN_STYLE = re.compile(r"display: ?none")
# The parser's time for an end tag grows with the depth, so reading stops past this one.
DEEPEST, FED_AT_ONCE = 2000, 4096
_QUOTE_LEVELS = 3


def without_markup(text: str) -> str:
    if ("<" not in text and "&" not in text) or _CODE_SPAN.search(text):
        return text
    if (start := _start_of_html(text)) is not None:
        return text[:start] + body if (body := _text_of(text[start:])) else text
    return _ENTITY.sub(lambda found: html.unescape(found[0]), _BREAK.sub("\n", text))


def _start_of_html(text: str) -> int | None:
    """HTML begins on the first line, or on the one after a subject."""
    if not (opening := _OPENING.search(text)) or not _CLOSING.search(text, opening.start()):
        return None
    start = text.rfind("\n", 0, opening.start()) + 1
    is_one_line = "\n" not in text[start:].strip()
    if "\n" in text[:start].strip() or not (is_one_line or text.rstrip().endswith(">")):
        return None
    return start


def _text_of(markup: str) -> str:
    from lxml.etree import HTMLParser

    reader = _Reader()
    parser = HTMLParser(target=reader, huge_tree=True)
    markup = markup.replace("\0", "")
    for start in range(0, len(markup), FED_AT_ONCE):
        parser.feed(markup[start : start + FED_AT_ONCE])
        if reader.depth > DEEPEST:
            reader.data(re.sub(r"<[^<>]*>?|^[^<>]*>", " ", markup[start + FED_AT_ONCE :]))
            break
    return parser.close()


class _Reader:
    """The parser's target. It writes the text as a mail client would, with ">" before a quote."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.line: list[str] = []
        self.depth = self.quotes = self.preformatted = 0
        self.hidden_from = 0  # the depth of the element that hides what is in it

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.depth += 1
        is_hidden = tag in _HIDDEN or _UNSEEN_STYLE.search(attributes.get("style") or "")
        if is_hidden and not self.hidden_from:
            self.hidden_from = self.depth
        if tag == "br" and not self._end_line():
            self._end_paragraph()
        self._edge(tag, 1)

    def end(self, tag: str) -> None:
        self._edge(tag, -1)
        if self.depth == self.hidden_from:
            self.hidden_from = 0
        self.depth -= 1

    def data(self, text: str) -> None:
        if self.hidden_from:
            return
        *whole, last = text.split("\n") if self.preformatted else [text]
        for line in whole:
            self.line.append(line)
            self._end_line()
        self.line.append(last)

    def close(self) -> str:
        self._end_line()
        return "\n".join(self.lines).strip()

    def _edge(self, tag: str, step: int) -> None:
        if tag in _LINES or tag in _PARAGRAPHS:
            self._end_line()
        if tag in _PARAGRAPHS:
            self._end_paragraph()
        if tag in ("td", "th", "img"):
            self.line.append(" ")
        self.quotes += step * (tag == "blockquote")
        self.preformatted += step * (tag == "pre")

    def _end_line(self) -> bool:
        line, self.line = " ".join("".join(self.line).split()), []
        if line:
            self.lines.append("> " * min(self.quotes, _QUOTE_LEVELS) + line)
        return bool(line)

    def _end_paragraph(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

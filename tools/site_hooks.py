"""MkDocs hooks that let the same Markdown serve a code host and the site.

A link to a file outside docs/, such as an example, gets a page that shows the file.
"""

import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
# Code that fits on a phone's line, and that the style sheet therefore keeps whole.
SHORT_CODE = re.compile(r"<code>(?=[^<\n]{1,32}</code>)")
UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n"


def on_files(files: Files, config: Any) -> Files:
    linked = {
        _outside(link, page.src_uri)
        for page in files.documentation_pages()
        for link in RELATIVE_LINK.findall(page.content_string)
    }
    for path in sorted(filter(None, linked)):
        content = f"{UNSEARCHED}# {path}\n\n{_shown(ROOT / path)}\n"
        unlisted = InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, _page_of(path), content=content, inclusion=unlisted))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    uri = page.file.src_uri
    if page.file.generated_by:
        return markdown

    def moved(link: re.Match[str]) -> str:
        path = _outside(link[0], uri)
        return "../" * uri.count("/") + _page_of(path) if path else link[0]

    # A code host needs a table's | escaped even in code, where the site would show the backslash.
    markdown = re.sub(r"`[^`\n]*`", lambda code: code[0].replace(r"\|", "|"), markdown)
    return RELATIVE_LINK.sub(moved, markdown)


def on_page_content(html: str, **_: Any) -> str:
    return SHORT_CODE.sub('<code class="short">', html)


def _outside(link: str, uri: str) -> str | None:
    """The path in the checkout, if it exists and is not in docs/. MkDocs checks the other links."""
    target = Path(os.path.normpath((DOCS / uri).parent / link))
    if target.is_relative_to(DOCS) or not target.is_relative_to(ROOT) or not target.exists():
        return None
    return target.relative_to(ROOT).as_posix()


def _page_of(path: str) -> str:
    return f"source/{path.replace('.', '-')}.md"


def _shown(path: Path) -> str:
    if path.is_dir():
        names = sorted(each.name for each in path.iterdir() if each.name[0] not in "._")
        return "This folder of the checkout holds:\n\n" + "\n".join(f"- `{x}`" for x in names)
    return f"````{path.suffix[1:]}\n{path.read_text('utf-8')}````"

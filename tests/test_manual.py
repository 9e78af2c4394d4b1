"""The manual builds, its links lead somewhere, and it names only commands and flags that exist."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from markdown.extensions.toc import slugify

from grod.cli import app
from tools import command_reference

ROOT = Path(__file__).resolve().parents[1]
OUTSIDE_THE_SITE = [*ROOT.glob("*.md"), *ROOT.glob("examples/**/*.md")]
PAGES = [*OUTSIDE_THE_SITE, *ROOT.glob("docs/**/*.md")]


def test_the_site_builds_with_no_broken_link_or_anchor(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "InferenceSession" in (tmp_path / "source/examples/run_onnx-py.html").read_text("utf-8")


@pytest.mark.parametrize("page", OUTSIDE_THE_SITE, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_from_outside_the_site_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [slugify(each, "-") for each in headings]


def test_the_pages_that_the_code_names_exist():
    code = [
        file for top in ("src", "examples", "benchmarks") for file in ROOT.glob(f"{top}/**/*.py")
    ]
    named = {x for file in code for x in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_the_command_reference_is_current():
    current = command_reference.PAGE.read_text("utf-8") == command_reference.page()
    assert current, "The commands' help has changed. Run `make docs`."


def test_the_pages_name_only_commands_and_flags_that_exist():
    flags = {
        name: {flag for each in command.params for flag in each.opts + each.secondary_opts}
        for name, command in typer.main.get_command(app).commands.items()
    }
    found, wrong = 0, []
    for page in PAGES:
        text = page.read_text("utf-8").replace("\\\n", "")
        code = re.findall(r"```sh\n(.*?)```", text, re.S) + re.findall(r"`([^`\n]+)`", text)
        for name, rest in re.findall(r"^grod ([a-z]+)([^#|\n]*)", "\n".join(code), re.M):
            found += 1
            used = set(re.findall(r"(?<= )--?[a-z][\w-]*", rest)) - {"--help"}
            if name not in flags or used - flags[name]:
                wrong.append(f"{page.name}: grod {name}{rest}")
    assert found > 100 and wrong == []

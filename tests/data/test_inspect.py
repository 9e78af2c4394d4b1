import json

import pytest
import typer
from typer.testing import CliRunner

from grod.cli.inspect import inspect
from grod.data import check_trainable, examples_from_lists
from grod.errors import InputError
from tests.data.samples import to_csv

ROWS = [(f"ticket {i}", "big") for i in range(10)]
ROWS += [("Ticket  0", "big"), ("ticket 1", "\x1b[31m[bold]small"), ("", "big")]


def run(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_json(write):
    report = json.loads(run(write(to_csv([("text", "label"), *ROWS])), "--json"))
    assert report["rows"] == 12
    assert report["classes"] == {"big": 11, "\x1b[31m[bold]small": 1}
    assert (report["text_column"], report["label_column"]) == ("text", "label")
    assert report["skipped"] == [{"row": 13, "reason": "the text is empty", "path": None}]
    assert (report["duplicates"], report["duplicate_rows"]) == (2, [[1, 11], [2, 12]])
    assert [conflict["rows"] for conflict in report["conflicts"]] == [[2, 12]]
    assert list(report["small_classes"].values()) == [1]
    assert report["lengths"]["characters"] == {"min": 8, "median": 8, "max": 9}


def test_the_report_shows_markup_and_escape_codes_as_text(write):
    report = run(write(to_csv(ROWS)), "--text-column", "0", "--label-column", "1")
    assert "\x1b" not in report and r"\x1b[31m[bold]small" in report
    for fact in (
        "12 usable, 1 skipped",
        "row 13",
        "2 duplicate inputs",
        "conflicting",
        "more would help",
    ):
        assert fact in report


def test_training_gives_the_same_warnings(write, notices):
    warnings = json.loads(run(write(to_csv(ROWS)), "--json"))["warnings"]
    notices.clear()
    check_trainable(examples_from_lists(*zip(*ROWS[:-1], strict=True)))
    assert notices.messages == warnings and len(warnings) == 3


def test_a_single_class_is_shown_by_inspect_and_refused_for_training(write):
    assert "only one class" in run(write(to_csv(ROWS[:10])))
    with pytest.raises(InputError, match="only one class, 'big'"):
        check_trainable(examples_from_lists(["a", "b"], ["big", "BIG"]))

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.clutter import DEVELOPED_ON, HELD_OUT
from grod.preparation import clean

MESSAGE = "My parcel has not turned up yet"
ANSWER = "Your password has been reset."
WROTE = "On Mon, 3 Mar 2025 at 09:14, Support <help@example.com> wrote:"
HEADER = "From: Ann <ann@example.com>\nSent: Monday\nTo: Desk\nSubject: Late parcel"
NOTICE = "This mail is confidential, and for the intended recipient only."
KINDS = DEVELOPED_ON | HELD_OUT


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_message_is_left_of_what_mail_clients_send(kind):
    for seed in range(8):
        assert clean(KINDS[kind](MESSAGE, random.Random(seed))) == MESSAGE


@pytest.mark.parametrize(
    "text",
    [
        f"{MESSAGE}\n\nOn Monday, Support wrote:\n> {ANSWER}",
        f"{MESSAGE}\n{WROTE}\n{ANSWER}",
        f"{MESSAGE}\n\n> {ANSWER}\n> Thanks.",
        f"{MESSAGE}\n\n-----Original Message-----\n{HEADER}\n\n{ANSWER}",
        f"{MESSAGE}\n\nEl lun, 3 mar 2025 a las 9:14, Ana (<a@example.es>) escribió:\n> {ANSWER}",
        f"{MESSAGE}\n\n2025年3月3日(月) 9:14 窓口 <help@example.jp>:\n> {ANSWER}",
        f"Hej,\n{MESSAGE}\nMed venlig hilsen\nMette",
        "<p>My par<b>cel</b> has not turned&nbsp;up yet</p><style>p {color: red}</style>",
        f'<div style="display:none">Preview</div><div>{MESSAGE}</div>',
        "\ufeffMy par\u00adcel has not turned up yet!!!",
    ],
)
def test_other_forms_of_clutter(text):
    assert clean(text) == MESSAGE


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"> {MESSAGE}.\n> Where is it?", f"{MESSAGE}.\nWhere is it?"),
        (f"{WROTE}\n> Hi,\n> {MESSAGE}\n> Thanks,\n> Ann", MESSAGE),
        (f"{HEADER}\n\n{MESSAGE}", f"Late parcel\n\n{MESSAGE}"),
        (f"Please see below.\n\n{HEADER}\n\n{MESSAGE}", f"Late parcel\n\n{MESSAGE}"),
        (f"She is upset\n\nBegin forwarded message:\n\n{MESSAGE}", f"She is upset\n{MESSAGE}"),
        (f"{WROTE}\n> Which order?\nThe blue one\n> When?\nIn May", "The blue one\nIn May"),
        (f"Late\n<div>Hi,</div>\n<div>{MESSAGE}</div>", f"Late\n\n{MESSAGE}"),
        (f"{MESSAGE}\n\nThanks\nAnn\n\nPS: it is a gift", f"{MESSAGE}\n\nPS: it is a gift"),
        (f"{MESSAGE}\nThanks!\nAlso the bill is wrong", f"{MESSAGE}\nAlso the bill is wrong"),
        ("It fails\n\nThanks\n\nValueError: bad size", "It fails\n\nValueError: bad size"),
        (f"Late\n\nThe box is wet. {NOTICE}", "Late\n\nThe box is wet."),
        (f"CAUTION: External email. Do not click links.\n{MESSAGE}", MESSAGE),
        (f"<div>The box is wet</div><div>{NOTICE}</div>", "The box is wet"),
        ("I can&#39;t pay &amp; go", "I can't pay & go"),
    ],
)
def test_what_is_said_is_kept_wherever_it_stands(text, left):
    assert clean(text) == left


@pytest.mark.parametrize(
    "text",
    [
        "How do I centre a <div>?",
        "The list breaks:\n```\n<div>\n<p>one</p>\n</div>\n```",
        "It renders twice\nwith this:\n<div><Item /></div>",
        "It crashes\n>>> import grod\n>>> grod.load('x')",
        "The build stops\n\n> app@1.0.0 build\n> tsc --strict=true\n> Error: not found.",
        "The app says:\n> Your card was declined.",
        "Book a train\nFrom: London\nTo: Paris\nDate: Monday",
        "Two faults\n- the lid is cracked\n- the box is wet\nTake it back",
        "Where is my money?\nSent from my savings account",
        "My bill is wrong.\nOn the form you wrote:\nno fee for a year",
        "Help\n\nI got this confidential mail in error, and I am not the intended recipient.",
        "see example.com/?a=1&copy=2 if a < b",
        "hello there",
        "no, thanks",
        "Hi, Card Lost",
        "<br>",
        "\u200b",
    ],
)
def test_code_logs_and_lookalikes_of_clutter_stay(text):
    assert clean(text) == text


PIECES = [
    WROTE,
    HEADER,
    "Hi,",
    "Thanks,",
    "--",
    "> ",
    "<p>",
    "</p>",
    "<br>",
    "\n",
    "\n\n",
    " ",
    "a",
]
PIECES += ["Sent from my iPhone", "&nbsp;", "<style>", "\0", "\ud7ff", "Begin forwarded message:"]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_no_text_is_emptied(text):
    assert clean(text).strip() or not text.strip()


@pytest.mark.parametrize("depth", [300, 20_000])
def test_deeply_nested_markup_keeps_its_text(depth):
    assert clean("<div>" * depth + MESSAGE + "</p>" * depth + "</div>" * depth) == MESSAGE

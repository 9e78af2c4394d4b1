"""No slip of the hand saves a label that the person did not mean."""

from tests.review.pages import press, settle, subject, visit
from tests.review.reviews import UNKNOWN, rows_of


def labels(output):
    return [row["label"] for row in rows_of(output)] if output.exists() else []


def test_a_double_click_a_double_press_or_a_held_key_labels_one_row(page, tab, output):
    visit(page, tab, "sample")
    page.get_by_role("button", name="Out of scope").dblclick()
    settle(page)
    page.get_by_role("button", name="Out of scope").dispatch_event("click", {"detail": 2})  # slow
    settle(page)
    assert labels(output) == [UNKNOWN]

    # The second press comes just after the next question has appeared.
    page.evaluate(
        """new MutationObserver((_, own) => {
            own.disconnect();
            document.querySelector(".proposed").click();
        }).observe(document.querySelector(".recent"), { childList: true })"""
    )
    press(page, "Enter")
    assert len(labels(output)) == 2
    for _ in range(3):
        page.keyboard.down("Enter")
        settle(page)
    assert len(labels(output)) == 3


def test_typing_saves_only_what_is_plainly_meant(page, tab, output):
    tab.label_sample(1, "DELAY_IN_SHIPPING")
    visit(page, tab, "sample")
    page.keyboard.type("10 poor sound")
    assert page.get_by_role("combobox").input_value().endswith("poor sound")
    page.get_by_role("combobox").fill("")
    press(page, "Enter", "Enter")
    for typed, presses in (("Shipping", 2), ("biling", 1)):
        page.get_by_role("combobox").fill(typed)
        press(page, *["Enter"] * presses)
    assert labels(output) == ["DELAY_IN_SHIPPING"]

    for typed, keys in (("Shipping", ["ArrowUp"]), ("unknown", []), ("BILLING", [])):
        page.get_by_role("combobox").fill(typed)
        press(page, *keys, "Enter")
    assert labels(output)[1:] == ["Shipping", UNKNOWN, "billing"]


def test_a_reload_and_a_second_tab_show_the_same_work(page, tab, output):
    visit(page, tab, "sample")
    press(page, "Enter")
    waiting = subject(page)
    page.reload()
    settle(page)
    assert subject(page) == waiting
    visit(second := page.context.new_page(), tab, "sample")
    press(second, "0", "Enter")
    page.get_by_text("2 labels saved").wait_for()
    press(page, "Control+z", "Control+z")
    assert labels(output) == []


def test_a_name_that_was_typed_for_one_row_is_not_saved_for_another(page, tab, output):
    visit(page, tab, "sample")
    page.keyboard.type("billing")
    tab.label_sample(1, "login")
    page.evaluate("dispatchEvent(new Event('focus'))")
    page.get_by_text("1 label saved").wait_for()
    settle(page)
    assert page.get_by_role("combobox").input_value() == "" and labels(output) == ["login"]

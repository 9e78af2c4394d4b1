// A key presses whichever control names it in data-key, so the two can never disagree.

const TYPED_IN = 'input:not([type="checkbox"]), select';

function moveThroughMembers(step) {
  const boxes = [...document.querySelectorAll(".members input")];
  const at = boxes.indexOf(document.activeElement);
  // Going up from nowhere starts at the end, where the strays are.
  boxes.at(at < 0 ? Math.min(step, 0) : (at + step) % boxes.length)?.focus();
  return boxes.length > 0;
}

function nameOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (!event.ctrlKey && !event.metaKey) return key;
  return key === "z" && !event.shiftKey ? "u" : `Control+${key}`;
}

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.altKey || document.querySelector("dialog[open]")) return;
    const key = nameOf(event);
    if (event.target.matches(TYPED_IN) && key !== "Control+Enter") return;
    if (key === "Enter" && event.target.matches("a, button")) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (step && moveThroughMembers(step)) return event.preventDefault();
    const controls = [...document.querySelectorAll("[data-key]")];
    const control = controls.find((each) => each.dataset.key.split(" ").includes(key));
    if (!control) return;
    event.preventDefault();
    // A key that is held down would label rows that nobody has read.
    if (event.repeat && !key.startsWith("Arrow")) return;
    if (control.matches("input")) control.focus();
    else control.click();
  });
}

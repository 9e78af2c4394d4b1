// A key presses whichever control names it in data-key, so the two can never disagree.
// No letter or digit saves a label. Letters go to the screen's field, so a word is always typed.

const TYPED_IN = 'input:not([type="checkbox"], [type="radio"]), select, textarea';
const TYPING_MS = 1000;

function moveThroughRows(scope, step) {
  const stops = [...scope.querySelectorAll("[data-stop]")];
  const row = document.activeElement.closest("li");
  const at = stops.findIndex((stop) => row?.contains(stop));
  // Going up from nowhere starts at the end, where a group's strays are.
  stops.at(at < 0 ? Math.min(step, 0) : (at + step) % stops.length)?.focus();
  return stops.length > 0;
}

function nameOf(event) {
  if (!event.ctrlKey && !event.metaKey) return event.key;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  return key === "z" && event.shiftKey ? "Control+y" : `Control+${key}`;
}

// The digits just pressed, which turn out to begin a name such as "2 items" if typing goes on.
let digits = { typed: "", at: 0 };

function type(scope, start) {
  const field = [...scope.querySelectorAll("[data-typing]")].at(-1);
  field?.focus();
  if (!field || !start || field.value) return;
  field.value = start;
  field.dispatchEvent(new Event("input"));
}

function keydown(event) {
  if (event.defaultPrevented || event.altKey || event.isComposing) return;
  const scope = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document;
  const { target } = event;
  const key = nameOf(event);
  const isFree = key === "Control+Enter" || (key.startsWith("Control+") && !target.value);
  if (target.matches(TYPED_IN) && !isFree) return;
  if (key === "Enter" && target.matches("a, button, summary")) return event.repeat && event.preventDefault();
  if (key.startsWith("Arrow") && target.matches('[type="radio"]')) return;
  const start = event.timeStamp - digits.at < TYPING_MS ? digits.typed : "";
  const isPointedAt = target === digits.control && target.matches("button");
  if (key !== "Shift") digits = { typed: "", at: 0 };
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (step && moveThroughRows(scope, step)) return event.preventDefault();

  const control = [...scope.querySelectorAll("[data-key]")].find((each) => each.dataset.key.split(" ").includes(key));
  if (control) {
    event.preventDefault();
    // A key that is held down would label rows that nobody has read.
    if (event.repeat && !key.startsWith("Arrow")) return;
    if (!/^\d$/.test(key) || !control.matches("button")) return control.click();
    digits = { typed: start + key, at: event.timeStamp, control };
    control.focus();
  } else if (key.length === 1 && (key !== " " || start || isPointedAt)) {
    if (key === "/" || (key === " " && !start)) event.preventDefault();
    type(scope, start);
  }
}

export const listenForKeys = () => addEventListener("keydown", keydown);

// A field that finds any class, or names a new one.

import { h, kbd } from "./parts.js";

const MOST_MATCHES = 6;
const fold = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ").trim();

function optionsFor(typed, state) {
  const wanted = fold(typed);
  const words = wanted.split(" ");
  const rank = (label) => (fold(label) === wanted ? 0 : fold(label).startsWith(wanted) ? 1 : 2);
  const matches = [...state.new_classes, ...state.classes]
    .filter((label) => words.every((word) => fold(label).includes(word)))
    .sort((a, b) => rank(a) - rank(b));
  const options = (wanted ? matches.slice(0, MOST_MATCHES) : matches).map((label) => ({ label }));
  const isNew = wanted && !matches.some((label) => fold(label) === wanted);
  return isNew ? [...options, { label: typed.trim(), isNew }] : options;
}

// `suggestion` fills the field when it is entered, ready to be accepted or typed over.
export function picker(state, title, choose, suggestion = "") {
  let options = [];
  let active = 0;
  const list = h("ul", { role: "listbox", id: "matches", "aria-label": "Classes", tabindex: -1, hidden: true });

  function pick(label) {
    field.blur();
    choose(label);
  }

  function draw() {
    list.replaceChildren(
      ...options.map(({ label, isNew }, i) =>
        h(
          "li",
          {
            role: "option",
            id: `match-${i}`,
            "aria-selected": String(i === active),
            click: () => pick(label),
          },
          isNew && h("span.note", {}, "New class: "),
          h("bdi", {}, label),
        ),
      ),
    );
    list.hidden = !options.length;
    field.setAttribute("aria-expanded", String(!list.hidden));
    field.setAttribute("aria-activedescendant", list.hidden ? "" : `match-${active}`);
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  function search() {
    options = optionsFor(field.value, state);
    // An untouched suggestion is a new name, even if it is part of another class's.
    active = field.value && field.value === suggestion ? Math.max(options.findIndex((o) => o.isNew), 0) : 0;
    draw();
  }

  function keydown(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && options.length) {
      active = (active + step + options.length) % options.length;
      draw();
    } else if (event.key === "Enter" && !event.repeat && options.length) pick(options[active].label);
    else if (event.key === "Escape") document.getElementById("view").focus({ preventScroll: true });
    else return;
    event.preventDefault();
  }

  const field = h("input", {
    id: "picker",
    role: "combobox",
    "aria-label": title,
    "aria-controls": "matches",
    "aria-expanded": "false",
    "data-key": "n /",
    placeholder: title,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    input: search,
    keydown,
    focus() {
      if (!field.value) {
        field.value = suggestion;
        field.select();
      }
      search();
    },
    blur() {
      options = [];
      draw();
    },
  });
  // Pressing on the list must not blur the field, which would close it before the click.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  return h("div.picker", {}, field, kbd("n"), list);
}

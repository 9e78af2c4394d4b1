// The pieces that every view is made of. Strings always become text nodes, never markup.

export const UNKNOWN = "(unknown)";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

// h("p.note", {id: "x", click: handler}, "text", node)
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const interval = ({ low, high }) => `likely ${percent(low)} to ${percent(high)}`;

const KEY_SIGNS = { Enter: "Enter", ArrowLeft: "←", ArrowRight: "→", "Control+Enter": "Ctrl Enter" };

export function kbd(key) {
  return h("kbd.keyboard-only", { "aria-hidden": "true" }, KEY_SIGNS[key] ?? key.toUpperCase());
}

// A button that each of `keys` also presses. It shows the first.
export function button(keys, content, click, { primary = false, disabled = false } = {}) {
  const attributes = { "data-key": keys.join(" "), "aria-keyshortcuts": keys.join(" "), disabled };
  return h(
    primary ? "button.primary" : "button",
    { ...attributes, click },
    h("span", {}, content),
    keys.slice(0, 1).map(kbd),
  );
}

export const name = (label) => h("bdi", {}, label === UNKNOWN ? "out of scope" : label);

export function badge(label) {
  return h(label === UNKNOWN ? "span.badge.unknown" : "span.badge.known", {}, name(label));
}

// A person finds an input out of scope. The model can only find it unknown.
export const decision = (label) => (label === UNKNOWN ? h("span.badge.unknown", {}, "unknown") : badge(label));

export function bar(share) {
  const filled = h("i");
  filled.style.width = percent(Math.min(share, 1));
  return h("span.bar", {}, filled);
}

export const tile = (figure, ...words) => h("div", {}, h("b", {}, figure), words);

export function input(item) {
  if (item.text === undefined) {
    const alt = item.name?.split(/[\\/]/).at(-1) ?? "An image";
    return h("img.picture", { src: item.image, alt, title: item.name });
  }
  const more = item.more_characters;
  return h(
    "span.verbatim",
    { dir: "auto" },
    item.text,
    more > 0 && h("span.note", {}, ` … and ${counted(more, "more character")}`),
    item.cells?.length > 0 && h("span.note.cells", {}, item.cells.map((cell) => h("bdi", {}, cell))),
  );
}

export function message(title, ...content) {
  return h("section.card.message", {}, h("h2", {}, title), content);
}

export function noTraffic(state) {
  return message(
    "There is no traffic yet",
    h("p", {}, h("bdi", {}, state.data), " is empty. A server records what it is asked, if you start it like this:"),
    h("pre", {}, `grod serve ${state.model} --log traffic.jsonl`),
    h("p", {}, "When it has had some requests, start this review again on that file."),
  );
}

// The arrows that step through `total` things.
export function stepper(noun, at, total, go) {
  const arrow = (key, title, sign, to) =>
    h("button", { "data-key": key, "aria-label": `${title} ${noun}`, disabled: to < 0 || to >= total, click: () => go(to) }, sign);
  return h(
    "div.stepper",
    {},
    arrow("ArrowLeft", "Previous", "←", at - 1),
    h("span.note", {}, `${number(at + 1)} of ${number(total)}`),
    arrow("ArrowRight", "Next", "→", at + 1),
  );
}

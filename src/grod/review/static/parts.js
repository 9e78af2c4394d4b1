// The pieces that every screen is made of. Strings always become text, never markup.

import { addressOf } from "./address.js";
import { store } from "./store.js";
import { useLayoutEffect, useRef, useState } from "./vendor/hooks.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);
export const UNKNOWN = "(unknown)";
const NO_LABELS = "(none)";

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const likely = ({ low, high }) => `likely ${percent(low)} to ${percent(high)}`;
export const capital = (word) => word[0].toUpperCase() + word.slice(1);
export const baseName = (path) => path.split(/[\\/]/).filter(Boolean).at(-1) ?? path;
export const allClasses = () => [...store.state.new_classes, ...store.state.classes];
// With several labels a row, having none is an answer too, and each label is right or wrong.
export const aClass = () => (store.state.multi_label ? "an answer" : "a class");
export const ofThose = () => (store.state.multi_label ? "of the labels that it gives" : "of those given a class");
export const here = (changes) => addressOf({ ...store.place, ...changes });

export function namesIn(label) {
  if (label == null) return [];
  return !store.state.multi_label ? [label] : label === NO_LABELS ? [] : label.split("|");
}

export function when(time) {
  const date = new Date(time);
  return Number.isNaN(+date) ? time : date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

// The second click of a double click is never an answer.
export const once = (work) => (event) => event.detail > 1 || work();

const ICONS = {
  messages: "M4 5h16v11H9l-5 4z",
  photos: "M3 5h18v14H3zM3 16l5-5 5 5 3-3 5 5M15.5 9v.01",
  labels: "M3 4h8l10 10-7 7L3 11zM7.5 8.5v.01",
  classes: "M3 6h6l2 2h10v11H3z",
  groups: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  teach: "M2 9l10-5 10 5-10 5zM6 11v5c3 3 9 3 12 0v-5",
  suspects: "M5 21V4h13l-3 4 3 4H5",
  sample: "M4 4h16v16H4zM9 9v.01M15 15v.01M15 9v.01M9 15v.01",
  apply: "M4 12l5 5L20 6",
  search: "M10.5 4a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM15.5 15.5L20 20",
  enlarge: "M14 4h6v6M10 20H4v-6M20 4l-6 6M4 20l6-6",
  close: "M6 6l12 12M18 6L6 18",
  previous: "M14 6l-6 6 6 6",
  next: "M10 6l6 6-6 6",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 010 10h-3",
  redo: "M15 5l5 5-5 5M20 10H10a5 5 0 000 10h3",
};
export const Icon = ({ name }) => html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;
export const Key = ({ children }) => html`<kbd class="keyboard-only" aria-hidden="true">${children}</kbd>`;

// A long name wraps after an underscore, sooner than inside a word.
export const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, html`<wbr />`]);

// A person finds an input out of scope. The model can only find it unknown.
export function Label({ label, byModel }) {
  if (label === UNKNOWN) return html`<span class="badge unknown">${byModel ? "unknown" : "out of scope"}</span>`;
  const names = namesIn(label);
  if (!names.length) return html`<span class="badge">none of the classes</span>`;
  return html`<span class="badges">${names.map((name) => html`<bdi class="badge known">${breakable(name)}</bdi> `)}</span>`;
}

export const Bar = ({ share }) => html`<span class="bar"><i style=${{ width: percent(Math.min(share, 1)) }} /></span>`;
export const Tile = ({ figure, children }) => html`<div><b>${figure}</b>${children}</div>`;

function Picture({ item, large }) {
  const [failed, setFailed] = useState(null);
  if (failed === item.id) return html`<${Gone} />`;
  const source = large ? `${item.image}?large=true` : item.image;
  return html`<img class="picture" src=${source} alt=${item.name || "A photo"} title=${item.name} onError=${() => setFailed(item.id)} />`;
}

const Gone = () => html`<span class="gone">This ${store.state.noun} is no longer here.</span>`;

function marked(text, words) {
  const escaped = words.map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  const pieces = text.split(new RegExp(`(?<![\\p{sc=Latin}\\d])(${escaped.join("|")})`, "giu"));
  return pieces.map((piece, i) => (i % 2 ? html`<mark>${piece}</mark>` : piece));
}

// An input itself. `words` are marked where they begin one of its words.
export function Input({ item, words = [], large }) {
  if (item.gone) return html`<${Gone} />`;
  if (item.image) return html`<${Picture} item=${item} large=${large} />`;
  return html`<span class="verbatim" dir="auto">
    ${words.length ? marked(item.text, words) : item.text}
    ${item.more_characters > 0 && html`<span class="note"> … and ${counted(item.more_characters, "more character")}</span>`}
    ${item.cells?.length > 0 && html`<span class="note cells">${item.cells.map((cell) => html`<bdi>${cell}</bdi>`)}</span>`}
  </span>`;
}

// An input that is the subject of the screen. A photo can be enlarged.
export function Subject({ item, words }) {
  const input = html`<${Input} item=${item} words=${words} large />`;
  if (!item.image) return html`<div class="subject" key=${item.id} tabindex="0" role="group" aria-label=${`The ${store.state.noun}`}>${input}</div>`;
  return html`<a class="subject" key=${item.id} href=${here({ photo: item.id })} aria-label=${`Enlarge ${item.name}`}>
    ${input}<span class="corner"><${Icon} name="enlarge" /></span>
  </a>`;
}

export const Title = ({ title, children, beside }) =>
  html`<header class="title"><div><h1>${title}</h1>${children && html`<p>${children}</p>`}</div>${beside}</header>`;

export const Empty = ({ title, children }) => html`<section class="card empty"><h2>${title}</h2>${children}</section>`;

export const Onward = ({ view, children }) => html`<a class="button primary" href=${`#${view}`}>${children}</a>`;

export const ForEngineer = ({ children }) =>
  html`<details class="engineer"><summary>Details for whoever runs the model</summary>${children}</details>`;

export function NoTraffic() {
  const { noun, data, model } = store.state;
  return html`<${Empty} title=${`There are no ${noun}s yet`}>
    <p>They will appear here as soon as they arrive. You can leave this page open.</p>
    <${ForEngineer}><p>This review follows a log, which a server writes if it is started like this:</p><pre>grod serve ${model} --log ${data}</pre><//>
  <//>`;
}

// Steps through `total` things, of which `to` gives the addresses.
export function Stepper({ noun, at, total, to, keys = true }) {
  const arrow = (name, key, target) =>
    target < 0 || target >= total
      ? html`<span class="button square disabled"><${Icon} name=${name} /></span>`
      : html`<a class="button square" href=${to(target)} data-key=${keys ? key : null} aria-label=${`${capital(name)} ${noun}`}><${Icon} name=${name} /></a>`;
  return html`<div class="stepper">
    ${arrow("previous", "ArrowLeft", at - 1)}<span class="note">${number(at + 1)} of ${number(total)}</span>${arrow("next", "ArrowRight", at + 1)}
  </div>`;
}

export function Dialog({ kind, label, onClose, children }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const [node, opener] = [dialog.current, document.activeElement];
    node.showModal();
    node.focus();
    return () => {
      node.close();
      opener.focus({ preventScroll: true });
    };
  }, []);
  const cancel = (event) => {
    event.preventDefault();
    onClose();
  };
  // The second click of the double click that opened it lands outside too.
  const outside = (event) => event.target === dialog.current && event.detail < 2 && onClose();
  return html`<dialog ref=${dialog} class=${kind} aria-label=${label} tabindex="-1" onCancel=${cancel} onMouseDown=${outside}><div>${children}</div></dialog>`;
}

export const Close = ({ onClick }) => html`<button class="square" aria-label="Close" onClick=${once(onClick)}><${Icon} name="close" /></button>`;

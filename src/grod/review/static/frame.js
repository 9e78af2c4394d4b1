// What stands around every screen: the way to the others, alerts, and the way back from a slip.

import { Close, Dialog, Icon, baseName, capital, counted, html, number } from "./parts.js";
import { act, store } from "./store.js";
import { useState } from "./vendor/hooks.js";

const TITLES = { labels: "Labels", classes: "Classes", groups: "Groups", teach: "Teach", suspects: "Suspects", sample: "Random sample" };
const SECTIONS = { Look: ["messages", "labels", "classes"], Improve: ["groups", "teach", "suspects", "sample"], Finish: ["apply"] };
// These stay until what they report is over.
const LASTING = ["labels", "data", "model"];

export function titleOf(view) {
  const { noun, has_model } = store.state;
  return TITLES[view] ?? (view === "messages" ? `${capital(noun)}s` : has_model ? "Apply" : "Save");
}

function countOf(view) {
  const { progress, labels, classes, new_classes, waiting } = store.state;
  const { done, total } = progress[view] ?? {};
  const left = { messages: store.pulse.rows, labels, classes: classes.length + new_classes.length, apply: waiting, sample: done, teach: done };
  return view in left ? left[view] > 0 && number(left[view]) : total > 0 && `${number(done)}/${number(total)}`;
}

export function Navigation() {
  const { views, view, model, data, modality } = store.state;
  const link = (each) => html`<a key=${each} href=${`#${each}`} aria-current=${each === view ? "page" : null}>
    <${Icon} name=${each === "messages" && modality === "image" ? "photos" : each} /><span>${titleOf(each)}</span>${countOf(each) && html`<span class=${each === "apply" ? "count due" : "count"}>${countOf(each)}</span>`}
  </a>`;
  const skip = (event) => {
    event.preventDefault();
    document.querySelector("main").focus();
  };
  return html`<header class="side">
    <a class="skip button" href="#" onClick=${skip}>Skip to the screen</a>
    <div class="brand"><b>${baseName(model)}</b><span class="note">Reviewing ${baseName(data)}</span></div>
    <nav aria-label="Screens">
      ${Object.entries(SECTIONS).map(([section, own]) => [html`<span class="section">${section}</span>`, own.filter((each) => views.includes(each)).map(link)])}
    </nav>
  </header>`;
}

export function Alerts() {
  const [dismissed, setDismissed] = useState([]);
  const alert = ({ kind, text }) => html`<div key=${kind} class=${`notice alert ${kind === "labels" ? "error" : "warning"}`}>
    <span>${text}</span>
    ${kind === "model" && html`<button onClick=${() => act("reload", {}, "Loading the new model…")}>Load the new model</button>`}
    ${!LASTING.includes(kind) && html`<button onClick=${() => setDismissed([...dismissed, kind])}>OK</button>`}
  </div>`;
  return html`<div aria-live="polite">${store.pulse.alerts.filter(({ kind }) => !dismissed.includes(kind)).map(alert)}</div>`;
}

export function Dock({ onHelp }) {
  const { labels, undo, redo } = store.state;
  const button = (name, key, summary) => html`<button data-key=${key} aria-keyshortcuts=${key} aria-label=${capital(name)} disabled=${!summary} title=${summary} onClick=${() => act(name)}>
    <${Icon} name=${name} /><span class=${name}>${capital(name)}</span>
  </button>`;
  return html`<div class="dock">
    <p class="notice error" role="alert">${store.problem}</p>
    <div>
      <span role="status">${store.notice || html`<span class="muted">${labels ? `${counted(labels, "label")} saved` : "Everything you do is saved at once"}</span>`}</span>
      ${button("undo", "Control+z", undo)}${button("redo", "Control+y", redo)}
      ${onHelp && html`<button class="keyboard-only" data-key="?" onClick=${onHelp}>Keys</button>`}
    </div>
  </div>`;
}

const KEYS = [
  [["Enter"], "Save the highlighted answer"],
  [["1", "…", "9"], "Highlight or tick an offered class"],
  [["0"], "Highlight or tick “Out of scope”"],
  [["a", "…", "z"], "Just type, to search, or to find or name a class"],
  [["↑", "↓"], "Move through a list"],
  [["Space"], "Tick or untick"],
  [["←", "→"], "The previous or next one"],
  [["Esc"], "Leave a field, or close what is open"],
  [["Ctrl", "Z"], "Undo, as far back as you like"],
  [["Ctrl", "Y"], "Redo"],
];

export const Help = ({ onClose }) => html`<${Dialog} kind="box" label="Keys" onClose=${onClose}>
  <div class="heading"><h2>Keys</h2><${Close} onClick=${onClose} /></div>
  <table>${KEYS.map(([keys, does]) => html`<tr><td class="keys">${keys.map((key) => (key === "…" ? " to " : html`<kbd>${key}</kbd>`))}</td><td>${does}</td></tr>`)}</table>
<//>`;

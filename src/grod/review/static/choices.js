// The ways to answer "what is this?". A digit only points at a class, and Enter then saves it.

import { Key, UNKNOWN, breakable, html, namesIn, once } from "./parts.js";
import { Picker } from "./picker.js";
import { store } from "./store.js";
import { useState } from "./vendor/hooks.js";

// `proposed` is the label that Enter saves. `present` is the one that the input has already.
export function Choices(props) {
  return store.state.multi_label ? html`<${Several} ...${props} />` : html`<${One} ...${props} />`;
}

const digitOf = (name, i) => (name === UNKNOWN ? "0" : i < 9 ? String(i + 1) : "");
const spoken = (name) => (name === UNKNOWN ? "Out of scope" : html`<bdi>${breakable(name)}</bdi>`);
const listed = (...lists) => [...new Set(lists.flat())].filter((name) => name && name !== UNKNOWN);

function One({ classes = [], proposed, present, onSave, title = "Another class, or a new one" }) {
  const choice = (name, i) => {
    const [isProposed, digit] = [name === proposed, digitOf(name, i)];
    return html`<button key=${name} class=${isProposed ? "choice proposed" : "choice"} data-key=${isProposed ? `${digit} Enter` : digit}
      aria-current=${name === present || null} onClick=${once(() => onSave([name]))}>
      <span>${spoken(name)}</span><span class="enter"><${Key}>Enter<//></span><span class="digit"><${Key}>${digit}<//></span>
    </button>`;
  };
  return html`<div class="choices">
    ${[...listed(proposed, classes, present), UNKNOWN].map(choice)}
    <${Picker} title=${title} onPick=${(name) => onSave([name])} />
  </div>`;
}

function Several({ classes = [], proposed, present, onSave, title = "Another class, or a new one" }) {
  const first = namesIn(proposed ?? present);
  const proposesNone = proposed != null && !first.length;
  const [ticked, setTicked] = useState(first);
  const [added, setAdded] = useState([]);
  const tick = (name) => setTicked(name === UNKNOWN ? [name] : listed(ticked, name));
  const toggle = (name) => (ticked.includes(name) ? setTicked(ticked.filter((each) => each !== name)) : tick(name));
  const pick = (name) => {
    setAdded([...added, name]);
    tick(name);
  };
  const choice = (name, i) => html`<label key=${name} class="choice button">
    <input type="checkbox" checked=${ticked.includes(name)} data-key=${digitOf(name, i)} onChange=${() => toggle(name)} />
    <span>${spoken(name)}</span><${Key}>${digitOf(name, i)}<//>
  </label>`;
  // With nothing ticked, Enter does nothing: "no class" has to be chosen, or be what is proposed.
  const save = ticked.length
    ? html`<button class="choice primary" data-key="Enter" onClick=${once(() => onSave(ticked))}><span>Save what is ticked</span><${Key}>Enter<//></button>`
    : html`<button class=${proposesNone ? "choice primary" : "choice"} data-key=${proposesNone ? "Enter" : null} onClick=${once(() => onSave([]))}>
        <span>In scope, but no class applies</span>${proposesNone && html`<${Key}>Enter<//>`}
      </button>`;
  return html`<div class="choices">
    ${[...listed(first, classes, added), UNKNOWN].map(choice)}
    <${Picker} title=${title} onPick=${pick} />
    ${save}
  </div>`;
}

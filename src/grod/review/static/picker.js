// A field that finds any class, or names a new one. Enter takes only what is plainly meant.

import { UNKNOWN, allClasses, html, once } from "./parts.js";
import { store } from "./store.js";
import { useId, useLayoutEffect, useRef, useState } from "./vendor/hooks.js";

const MOST_MATCHES = 7;
const OUT_OF_SCOPE = /^[^\p{L}\d]*(unknown|oos|out[^\p{L}\d]*of[^\p{L}\d]*scope)[^\p{L}\d]*$/iu;
const fold = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_-]+/g, " ").trim();

function optionsFor(typed, { without, allowNew }) {
  const wanted = fold(typed);
  const former = Object.entries(store.state.former_names).map(([was, label]) => ({ label, was, text: fold(was) }));
  const named = [...allClasses().sort((a, b) => a.localeCompare(b)).map((label) => ({ label, text: fold(label) })), ...(wanted ? former : [])];
  const rank = ({ text, label }) => (label === typed.trim() ? -1 : text === wanted ? 0 : text.startsWith(wanted) ? 1 : 2);
  const matches = [...named, { label: UNKNOWN, text: OUT_OF_SCOPE.test(typed) ? wanted : "out of scope" }]
    .filter(({ text }) => wanted.split(" ").every((word) => text.includes(word)))
    .sort((a, b) => rank(a) - rank(b))
    .map((each) => ({ ...each, isExact: Boolean(wanted) && each.text === wanted }));
  const options = matches.filter(({ label }) => label !== without).slice(0, wanted ? MOST_MATCHES : undefined);
  const isNew = allowNew && wanted && !matches.some((each) => each.isExact);
  return isNew ? [...options, { label: typed.trim(), isNew }] : options;
}

const Option = ({ label, isNew, was }) => html`
  ${isNew && html`<span class="note">New class: </span>`}
  ${label === UNKNOWN ? html`<i>Out of scope</i>` : html`<bdi>${label}</bdi>`}
  ${was && html`<span class="note"> (was <bdi>${was}</bdi>)</span>`}`;

// `onPick` may resolve to false, and what was typed then stays.
export function Picker({ title, onPick, without, allowNew = true, catchesTyping = true }) {
  const [id, field] = [useId(), useRef()];
  const [{ typed, isOpen, moved, asked }, setLocal] = useState({ typed: "", isOpen: false });
  const options = isOpen ? optionsFor(typed, { without, allowNew }) : [];
  const active = options.findIndex((each) => (moved ? each.label === moved.label && each.was === moved.was : each.isExact));
  const update = (changes) => setLocal((local) => ({ ...local, ...changes }));
  useLayoutEffect(() => document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: "nearest" }), [active]);

  async function pick({ label }) {
    const home = field.current.closest("dialog, main");
    if ((await onPick(label)) === false) return;
    setLocal({ typed: "", isOpen: false });
    if (home.isConnected && !document.activeElement.matches("button")) home.focus({ preventScroll: true });
  }

  function keydown(event) {
    if (event.isComposing || event.ctrlKey || event.metaKey) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) update({ isOpen: true, moved: options.at(active < 0 ? Math.min(step, 0) : (active + step) % options.length) });
    else if (event.key === "Escape") {
      setLocal({ typed: "", isOpen: false });
      field.current.closest("dialog, main").focus({ preventScroll: true });
    } else if (event.key !== "Enter") return;
    else if (active >= 0 && !event.repeat) pick(options[active]);
    // A slip of the finger must not make a class, nor a part of a name choose one.
    else update({ isOpen: true, asked: true, moved: options.length === 1 && options[0].isNew ? options[0] : null });
    event.preventDefault();
  }

  const hint = !asked ? "" : options[active]?.isNew ? "Press Enter again to make this class." : active < 0 && "Choose one, with the arrow keys or a click.";
  return html`<div class="picker">
    <input ref=${field} role="combobox" aria-label=${title} placeholder=${title} value=${typed} data-typing=${catchesTyping || null}
      aria-autocomplete="list" aria-controls=${id} aria-expanded=${options.length > 0} aria-activedescendant=${active < 0 ? null : `${id}-${active}`}
      autocomplete="off" autocapitalize="off" spellcheck=${false} enterkeyhint="done" maxlength="1000"
      onInput=${(event) => setLocal({ typed: event.target.value, isOpen: true })} onKeyDown=${keydown}
      onClick=${() => update({ isOpen: true })} onFocus=${() => update({ isOpen: Boolean(typed) })} onBlur=${() => update({ isOpen: false, moved: null, asked: false })} />
    <div class="menu" hidden=${!options.length} onMouseDown=${(event) => event.preventDefault()}>
      <ul role="listbox" id=${id} aria-label="Classes" tabindex="-1">
        ${options.map((each, i) => html`<li role="option" id=${`${id}-${i}`} aria-selected=${i === active} onClick=${once(() => pick(each))}><${Option} ...${each} /></li>`)}
      </ul>
      <p class="note" role="status">${hint}</p>
    </div>
  </div>`;
}

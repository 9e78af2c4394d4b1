// A page of inputs, of which one can be opened, or several labelled at once.

import { listOf, screenOf } from "./address.js";
import { Choices } from "./choices.js";
import { Icon, Input, Stepper, UNKNOWN, allClasses, counted, here, html, once } from "./parts.js";
import { act, go, store } from "./store.js";
import { useEffect, useRef, useState } from "./vendor/hooks.js";

const TYPING_MS = 250;

export const filter = (changes, options) => go({ ...screenOf(store.place), at: null, ...changes }, options);

export function Search({ name, title }) {
  const wanted = store.place[name] ?? "";
  const [field, timer] = [useRef(), useRef()];
  // The field is the person's while they type in it, and otherwise follows the address.
  useEffect(() => {
    if (document.activeElement !== field.current) field.current.value = wanted;
  }, [wanted, name]);
  useEffect(() => {
    const forget = () => {
      clearTimeout(timer.current);
      field.current?.blur();
    };
    addEventListener("popstate", forget);
    return () => {
      clearTimeout(timer.current);
      removeEventListener("popstate", forget);
    };
  }, []);
  const search = () => {
    clearTimeout(timer.current);
    filter({ like: null, [name]: field.current.value.trim() }, { replace: Boolean(store.place[name]) });
  };
  const submit = (event) => {
    event.preventDefault();
    search();
  };
  const typed = () => {
    clearTimeout(timer.current);
    timer.current = setTimeout(search, TYPING_MS);
  };
  return html`<form class="search" role="search" onSubmit=${submit}>
    <${Icon} name="search" />
    <input ref=${field} type="search" aria-label=${title} placeholder=${title} data-typing autocomplete="off" onInput=${typed} />
  </form>`;
}

export function Filter({ name, title, options }) {
  const value = store.place[name] ?? "";
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value]];
  return html`<select aria-label=${title} class=${value ? "is-set" : ""} value=${value} onChange=${(event) => filter({ [name]: event.target.value })}>
    ${all.map(([each, words]) => html`<option key=${each} value=${each}>${words}</option>`)}
  </select>`;
}

export function ClassFilter({ withUnknown }) {
  const classes = allClasses().sort((a, b) => a.localeCompare(b)).map((name) => [name, name]);
  return html`<${Filter} name="label" title="Class" options=${[["", "Any class"], ...classes, ...(withUnknown ? [[UNKNOWN, "Out of scope"]] : [])]} />`;
}

// `about` draws what is said beside a row.
export function List(props) {
  return html`<${Page} key=${`${listOf(store.place)} ${store.state.content.at}`} ...${props} />`;
}

function Page({ heading, about, canWithdraw = (row) => row.label }) {
  const { content, noun, modality } = store.state;
  const { rows, at, pages } = content;
  const [ticked, setTicked] = useState([]);
  // Only what is on the page can be labelled.
  const chosen = rows.filter((row) => ticked.includes(row.id));
  const ids = [...new Set(chosen.map((row) => row.id))];
  const words = store.place.words?.match(/[\p{L}\d]+/gu) ?? [];
  const done = (worked) => (worked && setTicked([]), worked);
  const toggle = (id) => setTicked(ticked.includes(id) ? ticked.filter((each) => each !== id) : [...ticked, id]);
  const withdrawable = [...new Set(chosen.filter(canWithdraw).map((row) => row.id))];
  const stepper = (keys) => pages > 1 && html`<${Stepper} noun="page" at=${at} total=${pages} keys=${keys} to=${(to) => here({ at: to })} />`;
  return html`<section class="card list" aria-label=${`The ${noun}s`}>
    <div class="list-head">
      <label><input type="checkbox" aria-label="Select all on this page" checked=${chosen.length === rows.length}
        indeterminate=${chosen.length > 0 && chosen.length < rows.length} onChange=${() => setTicked(chosen.length ? [] : rows.map((row) => row.id))} /></label>
      <span role="status">${heading}</span>
      ${stepper(true)}
    </div>
    <ul class=${modality === "image" ? "photos" : "rows"}>
      ${rows.map((row) => html`<li key=${row.index ?? row.id}>
        <label><input type="checkbox" data-stop aria-label=${`Select ${(row.text ?? row.name ?? noun).slice(0, 80)}`} checked=${ticked.includes(row.id)} onChange=${() => toggle(row.id)} /></label>
        <a href=${here({ open: row.id, index: row.index })}><${Input} item=${row} words=${words} /><span class="about">${about(row)}</span></a>
      </li>`)}
    </ul>
    ${pages > 1 && html`<div class="list-foot">${stepper(false)}</div>`}
    ${ids.length > 0 && html`<div class="selection" role="group" aria-label="Label the selection">
      <b>${counted(ids.length, noun)} selected</b>
      ${store.state.multi_label && html`<span class="note">What you save replaces their classes.</span>`}
      <${Choices} title="Label as…" onSave=${(label) => act("give", { ids, label }).then(done)} />
      ${withdrawable.length > 0 && html`<button onClick=${once(() => act("withdraw", { ids: withdrawable }).then(done))}>Withdraw ${counted(withdrawable.length, "label")}</button>`}
      <button class="quiet" onClick=${() => setTicked([])}>Cancel</button>
    </div>`}
  </section>`;
}

// The changes that can be made to a class. Each asks first, and can be undone.

import { Close, Dialog, Label, UNKNOWN, counted, html, once, percent } from "../parts.js";
import { Picker } from "../picker.js";
import { act, store } from "../store.js";
import { useEffect, useRef, useState } from "../vendor/hooks.js";

function Rename({ of }) {
  return html`<label>New name<input name="value" defaultValue=${of.name} required maxlength="1000" autocomplete="off" /></label>
    <p class="note">Your labels follow at once. After you apply, the model answers with the new name, so tell whoever relies on the old one.</p>`;
}

function Describe({ of }) {
  const helps = store.state.modality === "text" ? "It helps the model while the class has few examples, and the teacher reads it too." : "It is a note for people. The model goes by the examples.";
  return html`<label>What belongs in it?<textarea name="value" rows="3" maxlength="2000" defaultValue=${of.description} /></label><p class="note">${helps}</p>`;
}

function Merge({ of, setReady }) {
  const [into, setInto] = useState("");
  const pick = (label) => [setInto(label), setReady(true)];
  return html`<${Picker} title="Choose the class that it joins" without=${of.name} allowNew=${false} onPick=${pick} />
    <input type="hidden" name="value" value=${into} />
    <p class="room">${into && html`Its ${counted(of.examples, "example")} will count as <${Label} label=${into} /> from now on.`}</p>`;
}

function Remove({ of }) {
  const { noun } = store.state;
  return html`<fieldset><legend>What should become of ${noun}s like its ${counted(of.examples, "example")}?</legend>
    <label class="option"><input type="radio" name="value" value=${UNKNOWN} defaultChecked /><span><b>They are out of scope</b>The model learns to call them unknown.</span></label>
    <label class="option"><input type="radio" name="value" value="" /><span><b>Forget them</b>They may then go to other classes. Your labels for this class are withdrawn.</span></label>
  </fieldset>`;
}

function Bound({ of }) {
  const shares = [...new Set([...of.targets, of.bound].filter(Boolean))].sort((a, b) => a - b);
  const option = (value, words) => html`<label class="option"><input type="radio" name="value" value=${value ?? ""} defaultChecked=${value === of.bound} /><span><b>${words}</b></span></label>`;
  if (!of.has_target) return html`<p>A class can be held to a stricter target than the rest. First label a <a href="#sample">random sample</a>, and choose a target for the whole model under <a href="#apply">Apply</a>.</p>`;
  return html`<fieldset><legend>How many of the ${store.state.noun}s sent here may be wrong?</legend>
    ${option(null, "As for every class")}${shares.map((most) => option(most, `Aim for ${percent(most)} wrong`))}
  </fieldset>
  <p class="note">A stricter target makes more of them unknown. It is an aim, and not a promise. Stricter ones appear here as you label more of the <a href="#sample">random sample</a>.</p>`;
}

const KINDS = {
  rename: { verb: "Rename", Form: Rename },
  describe: { verb: "Describe", Form: Describe, save: "Save" },
  merge: { verb: "Merge", Form: Merge },
  bound: { verb: "Set a target", title: "Set a target for", Form: Bound, save: "Save" },
  remove: { verb: "Remove", Form: Remove },
};

function Change({ kind, of, onClose }) {
  const { verb, title = verb, Form, save = verb } = KINDS[kind];
  const [form, [isReady, setReady], [failed, setFailed]] = [useRef(), useState(kind !== "merge"), useState(false)];
  useEffect(() => form.current.querySelector('input:not([type="radio"], [role]), textarea')?.select(), []);
  async function submit(event) {
    event.preventDefault();
    const given = new FormData(form.current).get("value");
    const value = kind === "bound" ? Number(given) || null : given;
    const worked = await act("class", { kind: kind === "remove" && value ? "merge" : kind, name: of.name, value });
    return worked ? onClose() : setFailed(true);
  }
  return html`<${Dialog} kind="box" label=${`${title} ${of.name}`} onClose=${onClose}>
    <div class="heading"><h2>${title} <bdi>${of.name}</bdi></h2><${Close} onClick=${onClose} /></div>
    <form ref=${form} onSubmit=${submit}>
      <${Form} of=${of} setReady=${setReady} />
      <p class="notice error" role="alert">${failed && store.problem}</p>
      <div class="actions">
        ${(kind !== "bound" || of.has_target) && html`<button class="primary" disabled=${!isReady} onClick=${(event) => event.detail > 1 && event.preventDefault()}>${save}</button>`}
        <button type="button" onClick=${once(onClose)}>Cancel</button>
      </div>
    </form>
  <//>`;
}

export function Changes({ of }) {
  const [kind, setKind] = useState(null);
  const kinds = Object.keys(KINDS).filter((each) => each !== "bound" || store.state.has_model);
  return html`<div class="actions">${kinds.map((each) => html`<button onClick=${() => setKind(each)}>${KINDS[each].verb}</button>`)}</div>
    ${kind && html`<${Change} kind=${kind} of=${of} onClose=${() => setKind(null)} />`}`;
}

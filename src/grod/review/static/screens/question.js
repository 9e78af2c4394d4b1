// One input to label, with the last few answers beneath it.

import { Choices } from "../choices.js";
import { Bar, Input, Label, Subject, here, html, number } from "../parts.js";
import { act, store } from "../store.js";

const MILESTONES = [25, 50, 100, 200, 300, 500, 1000];

// With `proposes`, Enter agrees with the model.
export function Question({ question, progress: { done, total }, proposes = true, children }) {
  const next = MILESTONES.find((rows) => rows > done) ?? 1000 * Math.ceil((done + 1) / 1000);
  const goal = Math.max(Math.min(next, total), done + 1);
  const { input, earlier, decision, classes, row } = question;
  return html`<section class="card question">
    <div class="heading"><h2>What is this?</h2><span class="note">${number(done)} of ${number(goal)} labelled</span></div>
    <${Bar} share=${done / goal} />
    <${Subject} item=${input} />
    <p class="verdict">
      ${earlier ? html`You labelled this before as <${Label} label=${earlier} />` : decision ? html`The model says <${Label} label=${decision} byModel />` : `Choose its class${store.state.multi_label ? "es" : ""}, or name a new one.`}
    </p>
    <${Choices} key=${`${input.id} ${row}`} classes=${classes} proposed=${earlier ?? (proposes ? decision : null)} onSave=${(label) => act("label", { label, seen: [input.id] })} />
    ${children}
  </section>`;
}

export const Recent = ({ recent }) =>
  recent.length > 0 &&
  html`<ul class="recent" aria-label="Your last labels">
    ${recent.map((each) => html`<li key=${each.id}><a href=${here({ open: each.id })}><${Input} item=${each} /><${Label} label=${each.label} /></a></li>`)}
  </ul>`;

// One input, laid over the screen: where it went, why, and the way to correct it.

import { addressOf } from "./address.js";
import { Choices } from "./choices.js";
import { Dock } from "./frame.js";
import { Bar, Close, Dialog, Icon, Input, Label, Subject, UNKNOWN, aClass, capital, counted, here, html, once, percent, when } from "./parts.js";
import { act, allowReading, closeOverlay, go, request, store } from "./store.js";
import { useEffect, useState } from "./vendor/hooks.js";

// Within this share of the gauge, a decision is a close call.
const CLOSE = 0.2;
export const GIVERS = { you: "You", feedback: "Feedback", teacher: "The teacher", model: "The model" };

export function Opened() {
  const { open, index } = store.place;
  const { revision, noun, content } = store.state;
  const [found, setFound] = useState(null);
  useEffect(() => {
    let isWanted = true;
    const keep = (answer) => {
      if (!isWanted) return;
      if (found?.open !== open) allowReading();
      setFound({ open, ...answer });
    };
    request(`inputs/${open}${index ? `?index=${index}` : ""}`).then(keep, (error) => keep({ error: error.message }));
    return () => (isWanted = false);
  }, [open, index, revision]);

  const rows = content.rows ?? [];
  const at = rows.findIndex((row) => row.id === open && (index == null || String(row.index) === index));
  const arrow = (name, key, row) => html`<button class="square" data-key=${key} aria-label=${`${capital(name)} ${noun}`} disabled=${!row}
    onClick=${() => go({ ...store.place, open: row.id, index: row.index }, { replace: true })}><${Icon} name=${name} /></button>`;
  const isHere = found?.open === open;
  return html`<${Dialog} kind="drawer" label=${capital(noun)} onClose=${closeOverlay}>
    <div class="drawer-head">
      <h2>${capital(noun)}</h2>
      ${at >= 0 && [arrow("previous", "ArrowLeft", rows[at - 1]), arrow("next", "ArrowRight", rows[at + 1])]}
      <${Close} onClick=${closeOverlay} />
    </div>
    <div class="drawer-body" aria-busy=${!isHere}>
      ${!isHere ? html`<p class="working">Looking…</p>` : found.error ? html`<p class="notice warning">${found.error}</p>` : html`<${Details} key=${open} ...${found} />`}
    </div>
    <${Dock} />
  <//>`;
}

function Details({ input, row, given, classes, why }) {
  const { noun } = store.state;
  const ids = [input.id];
  const facts = [row?.time && when(row.time), input.name, input.repeats > 1 && `sent ${counted(input.repeats, "time")}`, row?.id && `id ${row.id}`, ...(row?.cells ?? [])];
  const said = (who, label, byModel) => html`<div><dt>${who}</dt><dd><${Label} label=${label} byModel=${byModel} /></dd></div>`;
  return html`
    <${Subject} item=${input} words=${why?.words?.map((each) => each.word)} />
    <p class="note facts">
      ${facts.filter(Boolean).map((fact) => html`<bdi>${fact}</bdi>`)}
      ${!input.gone && html`<a href=${addressOf({ view: "messages", like: input.id })}>Find ${noun}s like this</a>`}
    </p>
    <dl class="verdicts">
      ${row?.went && row.went !== why?.decision && said("The model said then", row.went, true)}
      ${why && said(row?.went && row.went !== why.decision ? "It would say now" : "The model says", why.decision, true)}
      ${given.map(({ by, label }) => said(`${GIVERS[by]} says`, label))}
      ${input.label && said("You say", input.label)}
    </dl>
    <section>
      <div class="heading">
        <h3>What should it be?</h3>
        ${(input.label || given.length > 0) && html`<button class="quiet" onClick=${once(() => act("withdraw", { ids }))}>
          Withdraw ${input.label ? "your label" : given[0].by === "teacher" ? "the teacher's label" : "the feedback"}
        </button>`}
      </div>
      <${Choices} key=${input.label} classes=${classes} present=${input.label ?? (store.state.multi_label ? (given[0]?.label ?? why?.decision) : null)}
        onSave=${(label) => act("give", { ids, label })} />
    </section>
    ${why && html`<${Why} why=${why} />`}`;
}

function verdictOf({ decision, guess, margin, unreadable }, noun) {
  const best = html`<${Label} label=${guess} />`;
  if (unreadable) return "It holds nothing that the model can read, so it is unknown.";
  if (decision === UNKNOWN && margin === 0) return "It looks familiar, but the model is not sure enough of any class.";
  if (decision !== UNKNOWN && store.state.multi_label && margin !== null) return `It is ${margin < CLOSE ? "only just" : "clearly"} like what the model knows, so it gets each class that is likely enough.`;
  if (margin === null) return `This model gives every ${noun} a class, however unfamiliar.`;
  if (decision !== UNKNOWN) return margin < CLOSE ? "A close call: it was only just sure enough to give a class." : "The model is sure enough to give it a class, with room to spare.";
  return margin > -CLOSE ? html`A close call: it was nearly sure enough to say ${best}` : html`It is too unlike the model's examples. The nearest guess is ${best}`;
}

function Why({ why }) {
  const { noun, modality } = store.state;
  const isUnknown = why.decision === UNKNOWN;
  return html`<section class="why">
    <h3>Why the model says so</h3>
    <p>${verdictOf(why, noun)}</p>
    ${why.margin !== null && html`<div class="gauge" role="img" aria-label=${`${Math.abs(why.margin) < CLOSE ? "Just" : "Well"} on the ${isUnknown ? "unknown" : "known"} side of the line`}>
      <span>Unknown</span><span>Gets ${aClass()}</span><i style=${{ left: percent(0.5 + 0.47 * why.margin) }} />
    </div>`}
    ${why.learnt_as && html`<p>It has learnt this very ${noun} as <${Label} label=${why.learnt_as} /></p>`}
    ${why.words?.length > 0 && html`<p>${isUnknown ? "The least familiar words: " : "The words that decided: "}${why.words.map(({ word }) => html`<mark><bdi>${word}</bdi></mark> `)}</p>`}
    ${why.read_as && html`<p class="note">It was read as: <span class="verbatim" dir="auto">${why.read_as.slice(0, 500)}</span></p>`}
    <h4>${isUnknown ? "If it had to choose" : "The likeliest classes"}</h4>
    <ul class="likeliest">
      ${why.classes.map(({ label, probability }) => html`<li><bdi>${label === UNKNOWN ? "out of scope" : label}</bdi><${Bar} share=${probability} /><span>${probability > 0.99 ? ">99%" : percent(probability)}</span></li>`)}
    </ul>
    ${why.nearest.length > 0 && html`<h4>The most similar examples that it learnt from</h4>
    <ul class=${modality === "image" ? "photos small" : "rows small"}>
      ${why.nearest.map((each) => html`<li key=${each.id}>
        <a href=${each.gone ? null : here({ open: each.id, index: null })}>
          ${each.gone ? html`<span class="gone">The model keeps no copy of this example.</span>` : html`<${Input} item=${each} />`}
          <span class="about"><${Label} label=${each.learnt_as} /></span>
        </a>
      </li>`)}
    </ul>`}
  </section>`;
}

export const Enlarged = () => html`<${Dialog} kind="enlarged" label="The photo, enlarged" onClose=${closeOverlay}>
  <${Input} item=${{ id: store.place.photo, image: `images/${store.place.photo}` }} large /><${Close} onClick=${closeOverlay} />
<//>`;

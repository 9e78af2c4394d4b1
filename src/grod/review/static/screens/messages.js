// All of the traffic, to search, open and correct.

import { ClassFilter, Filter, List, Search, filter } from "../list.js";
import { GIVERS } from "../opened.js";
import { Empty, Input, Label, NoTraffic, Title, capital, counted, html, when } from "../parts.js";
import { showNewest, store } from "../store.js";
import { useState } from "../vendor/hooks.js";

function about(row) {
  const hasChanged = row.by === "model" && row.now && row.now !== row.outcome;
  return html`
    ${row.outcome && html`<${Label} label=${row.outcome} byModel=${row.by === "model"} />`}
    ${row.by !== "model" && html`<span class="by">by ${GIVERS[row.by].toLowerCase()}</span>`}
    ${hasChanged && html`<span class="note">now <${Label} label=${row.now} byModel /></span>`}
    ${row.time && html`<time class="note">${when(row.time)}</time>`}`;
}

export function Messages({ content, noun, modality, has_model, rows }) {
  const { place } = store;
  const [prefersMeaning, setPrefersMeaning] = useState(false);
  const byMeaning = Boolean(place.meaning) || (prefersMeaning && !place.words);
  const switchTo = (meaning) => {
    const text = place.words ?? place.meaning;
    setPrefersMeaning(meaning);
    if (text) filter({ words: !meaning ? text : null, meaning: meaning ? text : null });
  };
  const title = html`<${Title} title=${`${capital(noun)}s`}>
    ${has_model ? `Find a ${noun}, see why it went where it did, and correct it.` : `Look through the ${noun}s, and label any of them.`}
  <//>`;
  if (!rows) return [title, html`<${NoTraffic} />`];

  const newer = store.pulse.rows - content.upto;
  const decisions = [["", "Any decision"], ["routed", "Given a class"], ["unknown", "Unknown"], ["ungrouped", has_model ? "Unknown, in no group" : "In no group"]];
  const deciders = [["", "Decided by anyone"], ...Object.entries(GIVERS).map(([by, who]) => [by, `Decided by ${who.toLowerCase()}`])];
  const heading = place.like || place.meaning ? `The ${counted(content.total, noun)} most alike` : `${counted(content.total, noun)}, newest first`;
  const searched = modality === "image" ? "Search by file name" : byMeaning ? "Say what it was about" : "Search for words or numbers";
  return html`${title}
    <div class="tools">
      <${Search} name=${byMeaning ? "meaning" : "words"} title=${searched} />
      ${modality === "text" && html`<div class="switch" role="group" aria-label="Search by">
        <button aria-pressed=${!byMeaning} onClick=${() => switchTo(false)}>These words</button>
        <button aria-pressed=${byMeaning} onClick=${() => switchTo(true)}>This meaning</button>
      </div>`}
    </div>
    <div class="tools filters">
      <${ClassFilter} /><${Filter} name="decision" title="Decision" options=${decisions} /><${Filter} name="by" title="Who decided" options=${deciders} />
      ${newer > 0 && html`<button class="fresh" onClick=${showNewest}>Show ${counted(newer, `new ${noun}`)}</button>`}
    </div>
    ${content.like && html`<div class="notice like"><b>Like this</b><${Input} item=${content.like} /><button onClick=${() => filter({ like: null })}>Show all</button></div>`}
    ${content.total > 0
      ? html`<${List} heading=${heading} about=${about} canWithdraw=${(row) => row.by !== "model"} />`
      : html`<${Empty} title=${`No ${noun} matches`}>
          <div class="actions">
            ${place.words && modality === "text" && html`<button class="primary" onClick=${() => switchTo(true)}>Look for the same meaning</button>`}
            <a class="button" href="#messages">Show every ${noun}</a>
          </div>
        <//>`}`;
}

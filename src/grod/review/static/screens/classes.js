// How each class is doing, and its examples.

import { addressOf } from "../address.js";
import { List } from "../list.js";
import { Bar, Empty, Icon, Label, Onward, Tile, Title, capital, counted, html, namesIn, number, percent } from "../parts.js";
import { useState } from "../vendor/hooks.js";
import { Changes } from "./changes.js";

const ORDERS = {
  "By name": () => 0,
  "Most mistakes first": (a, b) => (b.missed + b.wrong) / (b.tried + b.routed + 2) - (a.missed + a.wrong) / (a.tried + a.routed + 2),
  "Busiest first": (a, b) => b.traffic - a.traffic,
  "Fewest examples first": (a, b) => a.examples - b.examples,
};
const share = (part, whole) => (whole ? `${number(part)} of ${number(whole)}` : "–");

export const Classes = (state) => (state.content.class ? html`<${One} ...${state} />` : html`<${All} ...${state} />`);

function All({ content: { classes }, noun, has_model }) {
  const [[order, setOrder], [words, setWords]] = [useState("By name"), useState("")];
  const title = html`<${Title} title="Classes">Open a class to see its examples, or to rename, describe, merge or remove it.<//>`;
  if (!classes.length) {
    return html`${title}<${Empty} title="There are no classes yet"><p>A class appears when you first use its name.</p><${Onward} view="groups">Name the groups<//><//>`;
  }
  const shown = classes.filter((each) => `${each.name} ${each.description}`.toLowerCase().includes(words.trim().toLowerCase())).sort(ORDERS[order]);
  const busiest = Math.max(...classes.map((each) => each.traffic), 1);
  const cell = (title, content) => html`<td data-title=${title}>${content}</td>`;
  return html`${title}
    <div class="tools">
      <div class="search"><${Icon} name="search" /><input type="search" aria-label="Find a class" placeholder="Find a class" data-typing onInput=${(event) => setWords(event.target.value)} /></div>
      <select aria-label="Order" value=${order} onChange=${(event) => setOrder(event.target.value)}>${Object.keys(ORDERS).map((each) => html`<option>${each}</option>`)}</select>
    </div>
    <div class="card list"><table class="classes">
      <thead><tr><th>Class</th><th>${capital(noun)}s</th><th>Examples</th>${has_model && html`<th>Examples missed</th><th>Wrong in the sample</th>`}</tr></thead>
      <tbody>${shown.map((each) => html`<tr key=${each.name}>
        <th scope="row">
          <a href=${addressOf({ view: "classes", label: each.name })}><bdi>${each.name}</bdi></a>
          ${each.is_new && has_model && html` <span class="by">new</span>`}${each.bound && html` <span class="by">target ${percent(each.bound)}</span>`}
          ${each.description && html`<span class="note description">${each.description}</span>`}
        </th>
        ${cell(`${capital(noun)}s`, html`<span class="measured">${number(each.traffic)}<${Bar} share=${each.traffic / busiest} /></span>`)}
        ${cell("Examples", number(each.examples))}
        ${has_model && [cell("Examples missed", share(each.missed, each.tried)), cell("Wrong in the sample", share(each.wrong, each.routed))]}
      </tr>`)}</tbody>
    </table></div>
    ${has_model && html`<p class="note">An example is missed if the model, without that example to go by, would not give it its class.</p>`}`;
}

function One({ content, noun, has_model, multi_label }) {
  const each = content.class;
  const about = (row) => html`
    ${row.outcome !== each.name && html`<${Label} label=${row.outcome} />`}
    ${row.now && !namesIn(row.now).includes(each.name) && html`<span class="note disputed">${multi_label ? "missed" : html`taken for <${Label} label=${row.now} byModel />`}</span>`}
    ${row.label && html`<span class="by">by you</span>`}`;
  return html`
    <a class="back" href="#classes"><${Icon} name="previous" />All classes</a>
    <${Title} title=${html`<bdi>${each.name}</bdi>`}>${each.description && html`<bdi>${each.description}</bdi>`}<//>
    <${Changes} key=${each.name} of=${each} />
    <div class="card">
      <div class="tiles">
        <${Tile} figure=${number(each.traffic)}><a href=${addressOf({ view: "messages", label: each.name })}>${noun}${each.traffic === 1 ? "" : "s"} in this class</a><//>
        <${Tile} figure=${number(each.examples)}>example${each.examples === 1 ? "" : "s"} to learn from<//>
        ${each.tried > 0 && html`<${Tile} figure=${share(each.missed, each.tried)}>examples missed, each tried without itself<//>`}
        ${each.routed > 0 && html`<${Tile} figure=${share(each.wrong, each.routed)}>wrong, of those sent here in the random sample<//>`}
      </div>
      ${!multi_label && each.mistaken_for.length > 0 && html`<p class="mistaken">Most often taken for ${each.mistaken_for.map(([label, rows]) => html`<span><${Label} label=${label} byModel /> ×${number(rows)}</span>`)}</p>`}
      ${each.is_new && has_model && html`<p class="note">This class is new. The model learns it when you apply.</p>`}
    </div>
    ${content.total > 0
      ? html`<${List} heading=${`${counted(content.total, "example")}${each.missed ? ", the missed ones first" : ""}`} about=${about} />`
      : html`<${Empty} title="It has no examples"><p>The model goes by its name and description, until you label some ${noun}s with it.</p><//>`}`;
}

// Every label so far, to be found, changed or withdrawn.

import { ClassFilter, Filter, List, Search } from "../list.js";
import { GIVERS } from "../opened.js";
import { Empty, Label, Onward, Title, counted, html, number } from "../parts.js";

const ORIGINS = { group: "by you, with a group", sample: "by you, in the sample" };

const about = (row) => html`
  <${Label} label=${row.outcome} />
  <span class="by">${ORIGINS[row.origin] ?? `by ${GIVERS[row.by].toLowerCase()}`}</span>
  ${row.others.map(({ by, label }) => html`<span class=${row.by === "you" ? "note" : "note disputed"}>
    but ${GIVERS[by].toLowerCase()} said <${Label} label=${label} byModel=${by === "model"} />
  </span>`)}`;

export function Labels({ content, noun, modality, has_model }) {
  const { counts, total } = content;
  const givers = ["you", "feedback", "teacher"].filter((by) => counts[by]);
  const title = html`<${Title} title="Labels">
    Open a label to change it, or withdraw it.${" "}
    ${counts.teacher > 0 && "The teacher is the language model that is asked when this model is unsure. "}
    ${counts.disputed > 0 && `${counted(counts.disputed, "disagreement")} ${counts.disputed > 1 ? "come" : "comes"} first.`}
  <//>`;
  if (!givers.length) {
    return html`${title}<${Empty} title="There are no labels yet">
      <p>Every label that you give is kept here, so you can always change your mind.</p>
      <${Onward} view=${has_model ? "messages" : "groups"}>${has_model ? `Look through the ${noun}s` : "Name the groups"}<//>
    <//>`;
  }
  const options = [
    ["", "Given by anyone"],
    ...givers.map((by) => [by, `Given by ${GIVERS[by].toLowerCase()} (${number(counts[by])})`]),
    ["sample", "In the random sample"],
    ["disputed", `Disagreements (${number(counts.disputed)})`],
  ];
  return html`${title}
    <div class="tools">
      <${Search} name="words" title=${modality === "image" ? "Search by file name" : "Search for words"} />
      <${ClassFilter} withUnknown /><${Filter} name="by" title="Who gave it" options=${options} />
    </div>
    ${total > 0
      ? html`<${List} heading=${counted(total, "label")} about=${about} canWithdraw=${() => true} />`
      : html`<${Empty} title="No label matches"><a class="button" href="#labels">Show every label</a><//>`}`;
}

// Work through the groups of inputs that look alike, and that have no class yet.

import { Choices } from "../choices.js";
import { Empty, Icon, Input, Label, NoTraffic, Onward, Stepper, Title, UNKNOWN, capital, counted, here, html, namesIn, number } from "../parts.js";
import { act, showMore, store } from "../store.js";

export function Groups({ content, progress, noun, has_model, rows, views }) {
  const { group, listed, ungrouped, at } = content;
  const { total } = progress.groups;
  const title = html`<${Title} title="Groups">
    ${has_model ? `${capital(noun)}s that the model calls unknown, gathered by how alike they are.` : `Start here. These ${noun}s look alike, so name each group, and its name becomes a class.`}
  <//>`;
  if (!rows) return [title, html`<${NoTraffic} />`];
  const onward = views.includes("teach") ? html`<${Onward} view="teach">Label the ${noun}s that teach most<//>` : html`<${Onward} view="sample">Label a random sample<//>`;
  const newer = content.newer + store.pulse.rows - rows;
  const others = html`
    ${ungrouped > 0 && html`<p><a href="#messages?decision=ungrouped">See the ${counted(ungrouped, has_model ? `unknown ${noun}` : noun)} in no group</a></p>`}
    ${newer > 0 && html`<p><button class="fresh" onClick=${() => act("regroup", {}, "Grouping…")}>Group again, with ${counted(newer, `new ${noun}`)}</button></p>`}`;
  if (!total) {
    return html`${title}<${Empty} title=${ungrouped ? "There are no groups" : "Nothing was unknown"}>
      <p>${ungrouped ? `No ${noun} has enough others like it.` : `The model gives every ${noun} a class. A random sample shows how often that class is wrong.`}</p>
      ${others}${onward}
    <//>`;
  }
  const link = (to, words) => html`<li><a class="note" href=${here({ at: to })}>${words}</a></li>`;
  const named = (label) => (label === UNKNOWN ? "out of scope" : namesIn(label).join(" + ") || "none of the classes");
  return html`${title}
    <div class="columns with-list">
      ${group ? html`<${Group} key=${group.members[0].id} group=${group} at=${at} total=${total} />` : html`<${Empty} title="Every group has a label">${onward}<//>`}
      <nav class="groups" aria-label="Groups">
        <ul>
          ${listed[0].at > 0 && link(listed[0].at - 1, "Larger groups…")}
          ${listed.map((each) => html`<li key=${each.at}><a href=${here({ at: each.at })} class=${each.label ? "done" : ""} aria-current=${each.at === at || null}>
            ${each.label && html`<${Icon} name="apply" />`}<bdi>${each.label ? named(each.label) : each.name}</bdi><span class="note">${number(each.rows)}</span>
          </a></li>`)}
          ${listed.at(-1).at < total - 1 && link(listed.at(-1).at + 1, "Smaller groups…")}
        </ul>
        ${others}
      </nav>
    </div>`;
}

function Group({ group, at, total }) {
  const { noun, modality } = store.state;
  const kept = group.members.filter((each) => !each.stray && !each.by_hand && !each.gone).length;
  const unseen = group.inputs - group.members.length;
  const save = (label) => act("label", { label, seen: group.members.map((each) => each.id) });
  return html`<section class="card group">
    <div class="heading">
      <h2><bdi>${group.name}</bdi> ${group.label && html`<${Label} label=${group.label} />`}</h2>
      <${Stepper} noun="group" at=${at} total=${total} to=${(to) => here({ at: to })} />
    </div>
    <p class="note">Untick any that do not belong. Then say what the ${counted(kept, `ticked ${noun}`)} ${kept === 1 ? "is" : "are"}.</p>
    <${Choices} classes=${group.classes}
      present=${group.label} title="Name a new class, or find one" onSave=${save} />
    <ul class=${modality === "image" ? "members photos" : "members rows"}>${group.members.map((each) => html`<${Member} key=${each.id} item=${each} />`)}</ul>
    ${unseen > 0 && html`<div class="heading">
      <span class="note">${number(unseen)} more are not shown, and get no label.</span><button onClick=${() => showMore(group.pages + 1)}>Show more</button>
    </div>`}
  </section>`;
}

function Member({ item }) {
  const toggle = (event) => {
    event.preventDefault(); // The tick changes when the server has saved it.
    if (event.detail < 2) act("stray", { id: item.id });
  };
  const isFixed = item.by_hand || item.gone;
  return html`<li class=${item.stray && !isFixed ? "stray" : ""}>
    <label>
      <input type="checkbox" data-stop=${!isFixed || null} checked=${!item.stray && !isFixed} disabled=${isFixed} onClick=${toggle} />
      <${Input} item=${item} />
      <span class="about">
        ${item.by_hand && html`<span class="note">stays <${Label} label=${item.label} /></span>`}
        ${item.repeats > 1 && html`<span class="note">×${number(item.repeats)}</span>`}
      </span>
    </label>
    ${item.image && html`<a class="corner" href=${here({ photo: item.id })} aria-label=${`Enlarge ${item.name}`}><${Icon} name="enlarge" /></a>`}
  </li>`;
}

// Label rows drawn at random, and watch what they say about the model.

import { RoutingChart } from "../charts.js";
import { Empty, NoTraffic, Onward, Tile, Title, aClass, counted, html, likely, ofThose, percent } from "../parts.js";
import { store } from "../store.js";
import { Question, Recent } from "./question.js";

export function Sample({ content: { question, recent, chart }, progress, noun, rows, has_model }) {
  const title = html`<${Title} title="Random sample">Checking ${noun}s at random is the only fair way to tell how often the model is wrong.<//>`;
  if (!rows) return [title, html`<${NoTraffic} />`];
  return html`${title}
    <div class="columns">
      <div>
        ${question
          ? html`<${Question} question=${question} progress=${progress.sample}>
              <p class="note">There is no skipping here, since leaving out the hard ones would flatter the model. If you cannot tell, it is out of scope.</p>
            <//>`
          : html`<${Empty} title=${`Every ${noun} has a label`}><${Onward} view="apply">See what they would change<//><//>`}
        <${Recent} recent=${recent} />
      </div>
      <section class="card" id="figures">
        <h2>How often is it wrong?</h2>
        ${chart ? html`<${Figures} found=${chart} noun=${noun} />` : html`<${RoutingChart} />
          <p class="note">${has_model ? "The chart fills in as you label." : "The chart fills in once you have saved a model."} About 100 ${noun}s give a first answer, and 300 a good one.</p>`}
      </section>
    </div>`;
}

function Figures({ found, noun }) {
  const { now, rows, targets } = found;
  const reachable = targets.filter((each) => each.routed);
  return html`<div class="tiles">
      <${Tile} figure=${percent(now.routed)}>of ${counted(rows, noun)} get ${aClass()}<//>
      ${now.routed > 0 && html`<${Tile} figure=${percent(now.wrong)}>${store.state.multi_label ? ofThose() : "of those"} are wrong, ${likely(now)}<//>`}
    </div>
    <${RoutingChart} found=${found} />
    <p class="note">A more careful model gives fewer ${noun}s ${aClass()}, and is wrong less often. The band shows how sure this is, and narrows as you label.</p>
    ${reachable.length > 0 && html`<table>
      <tr><th scope="row">Aiming for this many wrong</th>${reachable.map((each) => html`<td class="number">${percent(each.max_error)}</td>`)}</tr>
      <tr><th scope="row">this many would get ${aClass()}</th>${reachable.map((each) => html`<td class="number">${percent(each.routed)}</td>`)}</tr>
    </table>`}`;
}

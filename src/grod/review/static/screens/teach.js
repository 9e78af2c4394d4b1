// Label the inputs that teach a new model most, and watch its estimate rise.

import { RisingChart } from "../charts.js";
import { Empty, Onward, Tile, Title, counted, html, likely, number, once, percent } from "../parts.js";
import { act } from "../store.js";
import { Question, Recent } from "./question.js";

export function Teach({ content: { question, recent, history }, progress, noun, classes, new_classes, has_model }) {
  const [last, count] = [history.at(-1), classes.length + new_classes.length];
  const save = html`<${Onward} view="apply">${has_model ? "Apply your labels" : "Save the model"}<//>`;
  return html`<${Title} title="Teach">These ${noun}s are picked because your answer to each teaches the most.<//>
    <div class="columns">
      <div>
        ${question
          ? html`<${Question} question=${question} progress=${progress.teach} proposes=${false}>
              ${question.is_random
                ? html`<p class="note aside">This one is drawn at random, for the estimate. If you cannot tell, it is out of scope.</p>`
                : html`<button class="quiet" onClick=${once(() => act("skip", { id: question.input.id }))}>I cannot tell. Skip it</button>`}
            <//>`
          : html`<${Empty} title="There is nothing left to ask">${save}<//>`}
        <${Recent} recent=${recent} />
      </div>
      <section class="card" id="figures">
        <h2>How good is it so far?</h2>
        <div class="tiles">
          <${Tile} figure=${last ? percent(last.accuracy) : "–"}>${last ? `guessed right, ${likely(last)}` : "An estimate comes after about 25 answers"}<//>
          <${Tile} figure=${number(count)}>${counted(count, "class").split(" ")[1]} so far<//>
        </div>
        <${RisingChart} history=${history} />
        <p class="note">Every fifth ${noun} is drawn at random, and the estimate is measured on those${last && `, ${number(last.rows)} so far`}. The band shows how sure it is. Go on until the line levels off and the band is narrow.</p>
        ${last && question && save}
      </section>
    </div>`;
}

// Accept or dismiss the model's doubts about its own examples.

import { Choices } from "../choices.js";
import { Empty, ForEngineer, Label, Onward, Stepper, Subject, Title, counted, here, html, namesIn, once } from "../parts.js";
import { act } from "../store.js";

function Nothing({ obstacle, missing, paths, total }) {
  const onward = html`<${Onward} view="sample">Label a random sample<//>`;
  if (obstacle) return html`<${Empty} title="This model's examples cannot be checked"><p>Everything else on this page works without that.</p>${onward}<${ForEngineer}><p>${obstacle}</p><//><//>`;
  if (total) {
    return html`<${Empty} title="Every suspect is settled">
      <p>Your corrections reach the model when you apply them.</p><div class="actions">${onward}<a class="button" href="#suspects/1">Look again</a></div>
    <//>`;
  }
  if (!missing) return html`<${Empty} title="No label looks wrong"><p>Each of the model's examples fits its class.</p>${onward}<//>`;
  return html`<${Empty} title="The model's examples are not here">
    <p>${counted(missing, "example")} may have the wrong label, but the model keeps no copy to show you. Everything else on this page works without them.</p>
    ${onward}
    <${ForEngineer}>
      ${paths.length > 0 && html`<p>Put its data back here, and start the review again:</p><pre>${paths.join("\n")}</pre>`}
      <p>A model that is trained with <code>--keep-examples</code> carries its texts with it.</p>
    <//>
  <//>`;
}

export function Suspects({ content, progress }) {
  const { at, suspect, missing } = content;
  const { total } = progress.suspects;
  const title = html`<${Title} title="Suspects">Examples that the model learnt from, and whose labels look wrong to it.<//>`;
  if (!suspect) return html`${title}<${Nothing} ...${content} total=${total} />`;
  const { input, label, suggested, settled } = suspect;
  const save = (names) => act("label", { label: names, seen: [input.id] });
  return html`${title}<section class="card question narrow">
    <div class="heading"><h2>Which is right?</h2><${Stepper} noun="suspect" at=${at} total=${total} to=${(to) => here({ at: to })} /></div>
    <${Subject} item=${input} />
    <p class="verdict">It is labelled <${Label} label=${label} /> but looks more like <${Label} label=${suggested} /></p>
    ${settled && html`<p class="notice">${settled === label ? "You kept its label." : html`You changed it to <${Label} label=${settled} />`}</p>`}
    <${Choices} key=${input.id} classes=${[...namesIn(suggested), ...namesIn(label)]} proposed=${settled ?? suggested} onSave=${save} />
    <button class="quiet" onClick=${once(() => save(namesIn(label)))}>Keep its label</button>
    ${missing > 0 && html`<p class="note">${counted(missing, "more suspect")} cannot be shown, because the model's data has moved or changed.</p>`}
  </section>`;
}

// See what the labels would fix and break, apply them, and go back.

import { Empty, ForEngineer, Input, Label, Onward, Tile, Title, aClass, counted, here, html, likely, number, ofThose, once, percent } from "../parts.js";
import { act, ask, store } from "../store.js";
import { useEffect, useState } from "../vendor/hooks.js";

const NO_TARGET = 0;
const listing = (names) => html`<bdi>${names.slice(0, 8).join(", ")}</bdi>${names.length > 8 && ` and ${number(names.length - 8)} more`}`;

export function Apply(state) {
  const { content, has_model, labels, model, file } = state;
  const title = html`<${Title} title=${has_model ? "Apply" : "Save the model"}>
    ${has_model ? "Nothing that you do on this page changes the model until you apply it here." : "Turn your labels into a model. You can go on teaching it afterwards."}
  <//>`;
  if (content.obstacle) {
    return html`${title}<${Empty} title="This model cannot learn here">
      <p>Your labels are saved all the same. Whoever runs the model can use them.</p>
      <${ForEngineer}>
        <p>${content.obstacle}</p><p>The labels are data for <code>grod update</code> or <code>grod train</code>, and the sample can set this model's threshold:</p>
        <pre>grod calibrate ${model} ${file} --max-error 0.1</pre>
      <//>
    <//>`;
  }
  if (!labels && !content.waiting) {
    return html`${title}<${Empty} title=${has_model ? "Nothing to apply" : "Nothing to save yet"}>
      <p>Give some labels first. This screen then shows what they would do, before anything changes.</p>
      <${Given} /><div class="actions"><${Onward} view="groups">Start with the groups<//><${GoBack} /></div>
    <//>`;
  }
  // Once applied, a target is the present one.
  return html`${title}<${Pending} key=${state.revision.split("-")[1]} ...${state} />`;
}

const GoBack = () => store.state.content.has_previous && html`<button onClick=${once(() => act("back", {}, "Going back…"))}>Go back to the previous model</button>`;

const Given = () =>
  store.state.content.given.map(({ by, labels, taught }) => html`<label key=${by}>
    <input type="checkbox" checked=${taught} onClick=${(event) => [event.preventDefault(), act("take", { by, taught: !taught })]} />
    Teach it the ${counted(labels, "label")} from ${by === "teacher" ? "the teacher" : "feedback"} too
  </label>`);

function Pending({ content, revision, noun, has_model }) {
  const { waiting, differences, edits, uncalibrated, counts } = content;
  const [[chosen, choose], [found, setFound]] = [useState(null), useState({})];
  const hasWork = waiting > 0 || chosen !== null;
  const asOf = [revision, waiting, chosen].join();
  useEffect(() => {
    let isWanted = true;
    const keep = (answer) => isWanted && setFound({ asOf, ...answer });
    if (hasWork || counts.sample) ask("preview", { max_error: chosen }).then(keep, (error) => keep({ problem: error.message }));
    return () => (isWanted = false);
  }, [asOf]);
  const isReady = found.asOf === asOf;
  const changes = [
    differences.new > 0 && `Learn ${counted(differences.new, `new label`)}`,
    differences.changed > 0 && `Correct ${counted(differences.changed, "example")}`,
    differences.withdrawn > 0 && `Forget ${counted(differences.withdrawn, "label")} that you took back`,
    uncalibrated > 0 && "Check its target against your random sample as it is now",
    ...edits.map((edit) => html`<bdi>${edit}</bdi>`),
    isReady && found.new_classes?.length > 0 && html`${has_model ? "Gain" : "Have"} ${counted(found.new_classes.length, "class")}: ${listing(found.new_classes)}`,
    isReady && found.emptied_classes?.length > 0 && html`Lose ${listing(found.emptied_classes)}, with no examples left`,
  ].filter(Boolean);
  const apply = once(() => act("apply", { max_error: chosen }, "Saving the model…"));
  return html`<div class="columns even">
      <section class="card">
        <h2>${waiting ? "What the model will do" : "The model has all your labels"}</h2>
        ${waiting ? html`<ul class="changes">${changes.map((each) => html`<li>${each}</li>`)}</ul>` : html`<p>It is the live model now. A server that uses it takes up a change within seconds.</p>`}
        <${Given} />
      </section>
      <${Targets} chosen=${chosen} choose=${choose} targets=${found.targets} untargeted=${found.untargeted} />
    </div>
    <div aria-live="polite">
      ${hasWork && !isReady && html`<p class="card working">Trying your labels on a copy of the model…</p>`}
      ${hasWork && isReady && (found.problem ? html`<p class="notice warning">${found.problem}</p>` : html`<${Outcome} ...${found} />`)}
    </div>
    <div class="actions finish">
      ${hasWork && html`<button class="primary" data-key="Control+Enter" disabled=${!isReady || Boolean(found.problem)} onClick=${apply}>${has_model ? "Apply to the live model" : "Save the model"}</button>`}
      <${GoBack} />
      ${hasWork && has_model && html`<span class="note">New ${noun}s then go by the changed model. You can go back.</span>`}
    </div>
    ${hasWork && isReady && found.fixed && html`<div class="columns even"><${Changed} title="Fixed" ...${found.fixed} /><${Changed} title="Broken" ...${found.broken} /></div>`}
    <${ForEngineer}>
      <p>The model's folder is <code>${store.state.model}</code>, and the labels are in <code>${store.state.file}</code>.</p>
      ${[(hasWork && found.promise) || content.promise, ...((hasWork && found.warnings) || [])].map((words) => html`<p>${words}</p>`)}
    <//>`;
}

function Targets({ chosen, choose, targets, untargeted }) {
  const { noun, content: { max_error, counts } } = store.state;
  const option = (value, title, words) => html`<label class="option" key=${value}>
    <input type="radio" name="target" checked=${value === chosen} onChange=${() => choose(value)} /><span><b>${title}</b>${words}</span>
  </label>`;
  const others = (targets ?? []).filter((each) => each.max_error !== max_error);
  const share = (routed) => `About ${percent(routed)} of ${noun}s would get ${aClass()}.`;
  const usual = untargeted == null ? `It says “unknown” only to ${noun}s unlike its examples.` : share(untargeted);
  const bolder = (routed) => (routed > untargeted ? " That is less careful than no target." : "");
  return html`<section class="card"><fieldset>
    <legend><h2>How careful should it be?</h2></legend>
    ${max_error ? option(null, `Keep aiming for ${percent(max_error)} wrong`) : option(null, "No target", usual)}
    ${others.map((each) => option(each.max_error, `Aim for ${percent(each.max_error)} wrong`, share(each.routed) + bolder(each.routed)))}
    ${max_error && option(NO_TARGET, "No target", usual)}
    </fieldset>
    <p class="note">
      ${others.length > 0 ? "A target is an aim, and not a promise. Stricter ones" : "Targets for how often it may be wrong"} appear here as you
      label ${counts.sample ? "more of the" : "a"} <a href="#sample">random sample</a>.
    </p>
  </section>`;
}

function Outcome({ fixed, broken, sample, traffic, notes, small_classes }) {
  const { noun } = store.state;
  const total = (kind) => kind.labelled + kind.earlier;
  const change = (figures) => html`${figures.length > 1 && html`<span class="muted">${figures[0]} → </span>`}${figures.at(-1)}`;
  const after = sample.at(-1);
  return html`<section class="card" id="preview">
    <h2>What to expect</h2>
    <div class="tiles">
      ${fixed && html`
        <${Tile} figure=${html`<span class="good">${number(total(fixed))}</span>`}>labelled ${noun}s become right<//>
        <${Tile} figure=${html`<span class=${total(broken) ? "error" : ""}>${number(total(broken))}</span>`}>
          stop being right${broken.now_unknown > 0 && `, of which ${number(broken.now_unknown)} only become unknown`}
        <//>`}
      ${traffic.rows > 0 && html`<${Tile} figure=${change(traffic.routed.map((rows) => percent(rows / traffic.rows)))}>
        of ${traffic.is_sampled ? `${number(traffic.rows)} ${noun}s drawn at random` : `all ${noun}s`} get ${aClass()}
      <//>`}
      ${after.routed > 0 && html`<${Tile} figure=${change(sample.map((each) => (each.routed ? percent(each.wrong / each.routed) : "–")))}>
        wrong, ${ofThose()} in your sample, ${likely(after)}
      <//>`}
    </div>
    ${notes.map((note) => html`<p class="notice warning">${note}</p>`)}
    ${small_classes.length > 0 && html`<p class="note">These have fewer than five examples, and more would help: ${listing(small_classes)}.</p>`}
  </section>`;
}

function Changed({ title, labelled, earlier, listed }) {
  const rest = labelled + earlier - listed.length;
  return html`<section class="card list" aria-label=${title}>
    <div class="list-head"><h2>${title}</h2><span class="note">${listed.length ? `${number(labelled)} of yours, ${number(earlier)} of its earlier examples` : "Nothing"}</span></div>
    <ul class=${store.state.modality === "image" ? "photos small" : "rows small stacked"}>
      ${listed.map(({ input, old, new: now }) => html`<li key=${input.id}><a href=${input.gone ? null : here({ open: input.id })}>
        <${Input} item=${input} /><span class="about"><${Label} label=${old} byModel /> → <${Label} label=${now} byModel /></span>
      </a></li>`)}
    </ul>
    ${rest > 0 && html`<p class="list-foot note">And ${number(rest)} more.</p>`}
  </section>`;
}

// See what the labels would fix and break, apply them, and go back.

import { button, counted, decision, h, input, interval, message, number, percent, tile } from "./parts.js";

const LIMITS = [0.02, 0.05, 0.1, 0.2];
let maxError = null;

export function applyView(state, page) {
  const { counts, waiting, obstacle, promise, has_previous } = state.content;
  const back = has_previous && button([], "Go back to the previous model", () => page.act("back", {}, "Going back…"));
  if (obstacle) {
    return message(
      "This model cannot learn here",
      h("p", {}, obstacle),
      h("p", {}, "Your labels are saved all the same, as data for ", h("code", {}, "grod update"), " or ", h("code", {}, "grod train"), ". The sample can set this model's threshold:"),
      h("pre", {}, `grod calibrate ${state.model} ${state.file} --max-error 0.1`),
    );
  }
  if (!state.labels) {
    return message(
      "Nothing to apply yet",
      h("p", {}, "Label a group or a few sampled rows. Then this page shows what they would fix and break, before anything changes."),
      back,
    );
  }
  if (!counts.sample) maxError = null;
  const result = h("div", { id: "preview", "aria-live": "polite" });
  const apply = button(["Control+Enter"], "Apply to the model", async () => {
    const chosen = maxError;
    maxError = null; // Once applied, it is the present target.
    if (!(await page.act("apply", { max_error: chosen }, "Saving the model…"))) maxError = chosen;
  }, { primary: true, disabled: true });

  let latest = 0;
  async function refresh() {
    const own = ++latest;
    apply.disabled = true;
    if (!waiting && maxError === null) return result.replaceChildren();
    result.replaceChildren(h("p.card.working", {}, "Trying your labels on a copy of the model…"));
    const found = await page.ask("preview", { max_error: maxError }).catch((error) => error);
    if (own !== latest) return;
    apply.disabled = found instanceof Error;
    result.replaceChildren(found instanceof Error ? h("p.notice.warning", {}, found.message) : preview(found));
  }
  refresh();

  const limit = h(
    "select",
    { id: "limit", disabled: !counts.sample, change: () => { maxError = Number(limit.value) || null; refresh(); } },
    h("option", { value: "" }, "Keep the present target"),
    LIMITS.map((most) => h("option", { value: most, selected: most === maxError }, `Target: ${percent(most)} of routed wrong`)),
  );
  return h(
    "div",
    {},
    h(
      "section.card",
      {},
      h("h2", {}, waiting ? `Teach the model ${counted(waiting, "label")}` : "The model has all your labels"),
      h("p.note", {}, `You have ${number(counts.group)} from groups, ${number(counts.audit)} from suspects and ${number(counts.sample)} from the random sample. ${promise}`),
      h("div.choices.ends", {}, h("label", {}, "Threshold", !counts.sample && h("span.note", {}, " A new target needs a random sample."), limit), apply, back),
    ),
    result,
  );
}

function preview({ fixed, broken, sample, traffic, changes, promise, warnings }) {
  const total = (kind) => kind.labelled + kind.earlier;
  const change = (before, after) => [h("span.muted", {}, `${before} → `), after];
  const wrong = sample.map((each) => (each.routed ? percent(each.wrong / each.routed) : "–"));
  return h(
    "div",
    {},
    h(
      "div.tiles.card",
      {},
      tile(h("span.good", {}, number(total(fixed))), "labelled inputs fixed"),
      tile(h(total(broken) ? "span.error" : "span", {}, number(total(broken))), "labelled inputs broken", broken.now_unknown > 0 && `; ${number(broken.now_unknown)} of them only become unknown`),
      traffic.rows > 0 && tile(change(...traffic.routed.map((rows) => percent(rows / traffic.rows))), `of all traffic routed; ${counted(traffic.changed, "decision")} would change`),
      sample[1].rows > 0 && tile(change(...wrong), `of routed sample rows wrong, ${interval(sample[1])}`),
    ),
    warnings.map((warning) => h("p.notice.warning", {}, warning)),
    h("p", {}, [...changes, promise].join(" ")),
    h("div.pair", {}, changed("Fixed", fixed), changed("Broken", broken)),
    h("p.note", {}, "Each input is judged with itself left out, so the model gets no credit for remembering your labels."),
  );
}

function changed(title, { labelled, earlier, listed }) {
  const rest = labelled + earlier - listed.length;
  const about = `${number(labelled)} that you labelled, and ${number(earlier)} of the model's earlier examples.`;
  return h(
    "section.card",
    { "aria-label": title },
    h("h3", {}, title),
    h("p.note", {}, listed.length ? about : "Nothing."),
    h(
      "ul.changes",
      {},
      listed.map((each) =>
        h("li", {}, each.input ? input(each.input) : h("span.muted", {}, `The example in row ${each.row}`), h("span.note", {}, decision(each.old), " → ", decision(each.new))),
      ),
    ),
    rest > 0 && h("p.note", {}, `And ${number(rest)} more.`),
  );
}

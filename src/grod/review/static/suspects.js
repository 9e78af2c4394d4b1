// Accept or dismiss the model's doubts about its own examples.

import { UNKNOWN, badge, button, counted, h, input, message, name, stepper } from "./parts.js";
import { picker } from "./picker.js";

export function suspectsView(state, page) {
  const { at, suspect, obstacle, missing, paths } = state.content;
  const { total } = state.progress.suspects;
  const onward = button(["Enter"], "Label a random sample", () => page.go({ view: "sample" }), { primary: true });
  if (obstacle) return message("This model cannot be audited", h("p", {}, obstacle), onward);
  if (!total && missing) {
    return message(
      "The model's examples are not here",
      h("p", {}, `${counted(missing, "example")} may have the wrong label, but the model keeps no copy to show you.`),
      paths.length > 0 && [h("p", {}, "Put its data back here, and start the review again:"), h("pre", {}, paths.join("\n"))],
      h("p", {}, "A model that is trained with ", h("code", {}, "--keep-examples"), " carries its texts with it. Everything else on this page works without them."),
      onward,
    );
  }
  if (!total) return message("No label looks wrong", h("p", {}, "Each of the model's examples fits its class."), onward);
  if (!suspect) {
    return message(
      "Every suspect is settled",
      h("p", {}, "Your corrections reach the model when you apply them."),
      h("div.choices", {}, onward, button(["ArrowLeft"], "Look again", () => page.go({ at: total - 1 }))),
    );
  }
  const label = (value) => page.act("label", { label: value });
  const outcome = suspect.settled === suspect.label ? "You kept its label." : ["You changed it to ", badge(suspect.settled)];
  return h(
    "section.card.narrow",
    {},
    h("div.heading", {}, h("h2", {}, "Is this label wrong?"), stepper("suspect", at, total, (to) => page.go({ at: to }))),
    h("p.note", {}, `One of the examples that the model learnt from, in row ${suspect.row}.`),
    h("div.question", {}, input(suspect.input)),
    h("p.verdict", {}, "It is labelled ", badge(suspect.label), " but looks more like ", badge(suspect.suggested)),
    suspect.settled && h("p.notice", {}, outcome),
    h(
      "div.choices.stacked",
      {},
      button(["Enter"], ["Change to ", h("b", {}, name(suspect.suggested))], () => label(suspect.suggested), { primary: true }),
      button(["d"], ["Keep ", h("b", {}, name(suspect.label))], () => label(suspect.label)),
      ![suspect.label, suspect.suggested].includes(UNKNOWN) && button(["o"], "Out of scope", () => label(UNKNOWN)),
      picker(state, "Another class, or a new one", label),
    ),
    missing > 0 && h("p.note", {}, `${counted(missing, "more suspect")} cannot be shown, because the model's data has moved or changed.`),
  );
}

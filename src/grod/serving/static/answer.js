// One answer, with its reason in plain words.
import { element, find, fromTemplate, percent, quoted } from "./dom.js";
import { MODALITIES } from "./inputs.js";

// Above this p-value an input is ordinary, though a target for the error may still make it unknown.
const ORDINARY = 0.05;
// A margin is in standard deviations of known inputs' scores.
const NARROW_MARGIN = 0.5;
const GAUGE_END = 3;

const either = new Intl.ListFormat("en-GB", { type: "disjunction" });
const both = new Intl.ListFormat("en-GB");
const isNarrow = ({ margin, unreadable }) => margin !== undefined && !unreadable && Math.abs(margin) < NARROW_MARGIN;
const chance = (share) => (share > 0.99 ? "over 99%" : `${Math.round(100 * share)}%`);

// With no labelled examples behind the threshold, a p-value says nothing.
function comparison({ p_value: p }, health) {
  if (health.drift.reject_rate === null) return "";
  return p > 0.5 ? "" : ` It looks stranger than ${percent(Math.floor(1000 * (1 - p)) / 1000)} of known inputs.`;
}

function strangeness(prediction, health) {
  const verdict = isNarrow(prediction) ? "This is just past the model’s threshold." : "This is unlike what the model was taught.";
  return verdict + comparison(prediction, health);
}

function whyAccepted(prediction, health) {
  const { alternatives, confidence, margin } = prediction;
  const others = alternatives.length ? ` It could also be ${either.format(alternatives.map(quoted))}.` : "";
  const likeliest = `this one is the likeliest, at ${chance(confidence)}.${others}`;
  if (margin === undefined) return `This model has no threshold, so it gives every input a class. Of its classes, ${likeliest}`;
  if (isNarrow(prediction)) {
    return `This was nearly “unknown”.${comparison(prediction, health)} If it belongs to any of the model’s classes, ${likeliest}`;
  }
  return `This is like what the model was taught, and well inside its threshold. Of its classes, ${likeliest}`;
}

function whyLabelled(prediction, health) {
  const { labels, alternatives } = prediction;
  const start = isNarrow(prediction) ? `This was nearly “unknown”.${comparison(prediction, health)}` : "This is like what the model was taught.";
  const given = labels.length ? "It gets each label that is likely enough." : "None of the labels is likely enough to give.";
  return `${start} ${given}${alternatives.length ? ` The next likeliest ${alternatives.length > 1 ? "are" : "is"} ${both.format(alternatives.map(quoted))}.` : ""}`;
}

function whyUnlabelled(prediction, health) {
  if (!(prediction.margin < 0) || (health.max_error_against === "teacher" && prediction.p_value > ORDINARY)) {
    return `The model is not sure enough of its labels to keep its target. The likeliest is ${quoted(prediction.best_guess)}.`;
  }
  return `${strangeness(prediction, health)} So the model does not answer.`;
}

function whyUnknown(prediction, health) {
  const { best_guess: guess, p_value: p, alternatives } = prediction;
  if (prediction.also?.length > 1) return "No one class fits the whole of this message.";
  if (health.max_error === null || p <= ORDINARY) return `${strangeness(prediction, health)} The closest class is ${quoted(guess)}.`;
  if (alternatives.length) {
    return `The model has seen inputs like this, but it is torn between ${quoted(guess)} and ${quoted(alternatives[0])}.`;
  }
  return `The closest class is ${quoted(guess)}, but answering would risk too many mistakes.${comparison(prediction, health)}`;
}

function reason(prediction, health) {
  if (prediction.error) return `This input cannot be used: ${prediction.error}.`;
  if (prediction.unknown && prediction.unreadable) {
    return "There is nothing here that the model can read: only numbers, random letters or emoji that it was never taught.";
  }
  if (prediction.labels) return (prediction.unknown ? whyUnlabelled : whyLabelled)(prediction, health);
  return (prediction.unknown ? whyUnknown : whyAccepted)(prediction, health);
}

function showClass({ label, probability }, { unknown, labels }) {
  const filled = element("i", unknown || labels?.includes(label) === false ? "withheld" : "");
  filled.style.width = percent(probability);
  const share = element("span", "number", probability > 0.99 ? ">99%" : chance(probability));
  return element("div", "class", element("span", "verbatim", label), element("span", "bar", filled), share);
}

// Each is a style and a name. The style tells "unknown" from a class of that name.
export function verdicts(prediction) {
  if (prediction.error) return [["error", "error"]];
  if (prediction.unknown) return [["unknown", "unknown"]];
  const labels = prediction.labels ?? [prediction.label];
  return labels.length ? labels.map((label) => ["known", label]) : [["none", "no label"]];
}

export const badge = ([style, name]) => element("span", `badge ${style}`, name);

export function showAnswer(input, prediction, health) {
  const card = fromTemplate("answer");
  const { also, margin } = prediction;
  card.dataset.model = health.model;
  find("h2", card).append(...verdicts(prediction).map(badge));
  if (!prediction.unknown && isNarrow(prediction)) find("h2", card).append(element("span", "narrow", "only just"));
  find(".earlier", card).append(`From an earlier model, ${health.model}. The present one may answer otherwise.`);
  find(".reason", card).append(reason(prediction, health));
  if (also) {
    const who = also.length > 1 ? "Separate parts of it ask" : "A separate part of it asks";
    find(".also", card).append(`${who} for ${both.format(also.map(quoted))}.`);
  }
  find(".also", card).hidden = !also;
  find(".truncated", card).hidden = !prediction.truncated;
  find(".input", card).append(...MODALITIES[health.modality].show(input, prediction));
  find(".figures", card).hidden = Boolean(prediction.error || prediction.unreadable);
  find(".closest h3", card).append(prediction.labels ? "Each label’s own probability" : `Closest classes${prediction.unknown ? ", if it is of any" : ""}`);
  find(".closest", card).append(...(prediction.top_classes ?? []).map((each) => showClass(each, prediction)));
  find(".gauge", card).hidden = margin === undefined;
  find(".gauge i", card).style.left = percent(0.5 - Math.max(-1, Math.min(1, (margin ?? 0) / GAUGE_END)) / 2);
  return card;
}

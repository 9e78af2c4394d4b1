// Label rows drawn at random, and watch what they say about the threshold.

import { chart } from "./chart.js";
import { UNKNOWN, badge, bar, button, counted, decision, h, input, interval, message, name, noTraffic, number, percent, tile } from "./parts.js";
import { picker } from "./picker.js";

const MILESTONES = [50, 100, 200, 300, 500, 1000];

export function sampleView(state, page) {
  const { question, recent } = state.content;
  if (!state.progress.sample.total) return noTraffic(state);
  const finished = message(
    "Every row has a label",
    h("p", {}, "See what they would fix and break."),
    button(["Enter"], "Go to Apply", () => page.go({ view: "apply" }), { primary: true }),
  );
  return h(
    "div.columns",
    {},
    h(
      "div",
      {},
      question ? questionCard(state, page) : finished,
      h("ul.recent", { "aria-label": "Your last labels" }, recent.map((each) => h("li", {}, input(each), badge(each.label)))),
    ),
    figures(state.content.chart),
  );
}

function questionCard(state, page) {
  const { question } = state.content;
  const { done, total } = state.progress.sample;
  const next = MILESTONES.find((rows) => rows > done) ?? 1000 * Math.ceil((done + 1) / 1000);
  const goal = Math.max(Math.min(next, total), done + 1);
  const label = (value) => page.act("label", { label: value });
  const guess = question.earlier ?? question.decision;
  const classes = [...new Set([guess, ...question.classes])].filter((each) => each !== UNKNOWN).slice(0, 4);
  const choice = (value, key, words) =>
    button(value === guess ? ["Enter", key] : [key], words, () => label(value), { primary: value === guess });
  return h(
    "section.card",
    {},
    h("div.heading", {}, h("h2", {}, "What is this?"), h("span.note", {}, `${number(done)} of ${number(goal)} labelled`)),
    bar(done / goal),
    h("div.question", {}, input(question.input)),
    h(
      "p.verdict",
      {},
      question.earlier ? ["You labelled this before as ", badge(guess)] : ["The model says ", decision(guess)],
    ),
    h(
      "div.choices.stacked",
      {},
      classes.map((each, i) => choice(each, String(i + 1), name(each))),
      choice(UNKNOWN, "o", "Out of scope"),
      picker(state, "Another class, or a new one", label),
    ),
    h("p.note", {}, "Rows are drawn at random, and skipping hard ones would flatter the model. If you cannot tell, it is out of scope."),
  );
}

function figures(found) {
  const title = h("h2", {}, "How often is it wrong?");
  if (!found) {
    return h("section.card", {}, title, chart(null), h("p.note", {}, "The chart fills in as you label. About 100 rows give a first answer, and 300 a good one."));
  }
  const { now, rows, targets } = found;
  return h(
    "section.card",
    { id: "figures" },
    title,
    h(
      "div.tiles",
      {},
      tile(percent(now.routed), `of ${counted(rows, "row")} routed to a class`),
      now.routed > 0 && tile(percent(now.wrong), `of those wrong, ${interval(now)}`),
    ),
    chart(found),
    h("p.note", {}, "A stricter threshold routes less, and is wrong less often. The band is a 95% interval, and narrows as you label."),
    h(
      "table",
      {},
      h("tr", {}, h("th", {}, "With a target of"), targets.map((each) => h("td.number", {}, percent(each.max_error)))),
      h("tr", {}, h("th", {}, "it could route"), targets.map((each) => h("td.number", {}, each.routed ? percent(each.routed) : "–"))),
    ),
  );
}

// Work through the groups of inputs that the model called unknown.

import { UNKNOWN, badge, button, counted, h, input, message, name, noTraffic, number, stepper } from "./parts.js";
import { picker } from "./picker.js";

export function groupsView(state, page) {
  const { at, group, listed, ungrouped } = state.content;
  const { total } = state.progress.groups;
  const onward = button(["Enter"], "Label a random sample", () => page.go({ view: "sample" }), { primary: true });
  const loose = ungrouped > 0 && `${counted(ungrouped, "unknown input")} had too few others like ${ungrouped === 1 ? "it" : "them"} to form a group.`;
  if (!state.progress.sample.total) return noTraffic(state);
  if (!total) {
    return message(
      ungrouped ? "The unknowns form no groups" : "Nothing was unknown",
      h("p", {}, loose || "The model gave a class to every input, so there is nothing to group."),
      h("p", {}, "A random sample will tell you how often the classes that it gave were wrong."),
      onward,
    );
  }
  const done = message(
    "Every group has a label",
    h("p", {}, "Next, a random sample shows how often the model is wrong, and lets you set a target for that."),
    onward,
  );
  return h(
    "div.columns.with-list",
    {},
    group ? groupCard(state, page) : done,
    h(
      "section.list",
      { "aria-label": "Groups" },
      listed[0].at > 0 && h("button.note", { click: () => page.go({ at: listed[0].at - 1 }) }, "Larger groups…"),
      listed.map((each) =>
        h(
          each.label ? "button.done" : "button",
          { "aria-current": each.at === at && "true", click: () => page.go({ at: each.at }) },
          h("span", {}, each.label ? ["✓ ", name(each.label)] : h("bdi", {}, each.name)),
          h("span.note", {}, number(each.rows)),
        ),
      ),
      listed.at(-1).at < total - 1 && h("button.note", { click: () => page.go({ at: listed.at(-1).at + 1 }) }, "Smaller groups…"),
      h("p.note", {}, loose),
    ),
  );
}

function groupCard(state, page) {
  const { at, group } = state.content;
  const label = (value) => page.act("label", { label: value });
  const kept = group.members.filter((each) => !each.stray).length;
  const unseen = group.inputs - group.members.length;
  // A new class is named as the others are written.
  const joiner = state.classes.some((each) => each.includes("_")) ? "_" : " ";
  const suggestion = state.modality === "text" ? group.name.replace(/[\s,]+/g, joiner) : "";
  return h(
    "section.card.group",
    {},
    h(
      "div.heading",
      {},
      h("h2", {}, h("bdi", {}, group.name), " ", group.label && badge(group.label)),
      stepper("group", at, state.progress.groups.total, (to) => page.go({ at: to })),
    ),
    h("p.note", {}, `The model called these ${counted(group.rows, "input")} unknown, and they look alike. Untick any that do not belong, then say what they are.`),
    h(
      "div.choices.pinned",
      {},
      picker(state, "Name its class", label, suggestion),
      button(["1"], ["Merge into ", h("b", {}, name(group.nearest_class))], () => label(group.nearest_class)),
      button(["o"], "Out of scope", () => label(UNKNOWN)),
    ),
    h(`div.members.${state.modality}`, {}, group.members.map((each) => member(each, group, page))),
    h(
      "div.heading",
      {},
      h("span.note", {}, `The label goes to the ${number(kept)} ticked.`, unseen > 0 && ` ${number(unseen)} more are not shown, and get none.`),
      unseen > 0 && button(["m"], "Show more", () => page.go({ at, pages: group.pages + 1 })),
    ),
  );
}

function member(item, group, page) {
  const toggle = (event) => {
    event.preventDefault(); // The tick changes when the server has saved it.
    page.act("stray", { id: item.id });
  };
  return h(
    item.stray ? "label.stray" : "label",
    {},
    h("input", { type: "checkbox", id: `member${item.id}`, checked: !item.stray, click: toggle }),
    input(item),
    item.label && item.label !== group.label && badge(item.label),
    item.repeats > 1 && h("span.note.repeats", {}, `×${number(item.repeats)}`),
  );
}

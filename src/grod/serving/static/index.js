import { showAnswer } from "./answer.js";
import { element, find, number, percent } from "./dom.js";
import { MODALITIES } from "./inputs.js";
import { Trial } from "./trial.js";

const say = (message) => (find("[role=alert]").textContent = message);
const keyField = find("[type=password]");
const submit = find("button.primary");
let stopped = false;

class TooLarge extends Error {}

function keyError(message) {
  keyField.setAttribute("aria-invalid", "true");
  keyField.focus();
  keyField.select();
  return new Error(message);
}

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response.json();
  if (response.status === 401) throw keyError("That is not this server’s API key. Check it and try again.");
  const { detail } = await response.json().catch(() => ({}));
  if (response.status === 413) {
    throw new TooLarge(detail ? "raise --max-body-mb" : "raise the limit of the proxy in front of it");
  }
  throw new Error(detail ?? `The server answered with status ${response.status}.`);
}

function keyHeaders(health) {
  if (!health.needs_api_key) return {};
  const key = keyField.value.trim();
  if (!key) throw keyError("This server needs its API key. Enter it in the form.");
  if (/[^ -~]/.test(key)) {
    throw keyError("That cannot be the API key, which has only Latin letters, digits and punctuation. Check your keyboard’s language.");
  }
  return { Authorization: `Bearer ${key}` };
}

const nouns = (health) => (health.multi_label ? ["label", "labels"] : ["class", "classes"]);

function target(health) {
  if (health.max_error_against === "teacher") {
    return `Its target is to differ from its teacher in no more than ${percent(health.max_error)} of the ${health.multi_label ? "inputs that it answers" : "classes that it gives"}. Agreement is not accuracy.`;
  }
  if (health.max_error !== null) return `Its target is to be wrong in no more than ${percent(health.max_error)} of the ${nouns(health)[1]} that it gives.`;
  if (health.drift.reject_rate === null) return "No labelled examples have set its threshold, so nothing about its mistakes is guaranteed.";
  if (health.drift.reject_rate === 0) return "It has no threshold, so it never says “unknown”.";
  return `It is set to call about ${percent(health.drift.reject_rate)} of known inputs unknown by mistake.`;
}

let described = null;

// Read again and again, since the server may take a new model at any time.
async function describeModel() {
  const health = await ask("health");
  if (health.model === described) return health;
  described = health.model;
  find("#about").textContent = `The model answers with ${health.multi_label ? "every label that applies" : "one of its classes"}, or with “unknown”. ${target(health)}`;
  find("#footnote").textContent = `The present model is ${health.model}. What you try here is not logged, and does not count toward drift.`;
  for (const part of document.querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(health.modality);
  for (const card of document.querySelectorAll("article")) find(".earlier", card).hidden = card.dataset.model === health.model;
  find("#vector-help").textContent = `Each is a list of ${health.dimension} numbers. Paste one or several.`;
  find("#key-field").hidden = !health.needs_api_key;
  find("#metrics").hidden = health.needs_api_key; // A link cannot carry the key.
  find("#classes summary").textContent = `Its ${nouns(health)[1]}`;
  find("form").hidden = find("#classes").hidden = false;
  if (!health.needs_api_key || find("#classes").open) await listClasses(health);
  return health;
}

async function listClasses(health) {
  const [list, note] = [find("#classes ul"), find("#classes p")];
  try {
    const { classes, descriptions } = await ask("classes", { headers: keyHeaders(health) });
    const meanings = new Map(Object.entries(descriptions));
    const item = (name) => element("li", "", element("span", "verbatim", name), element("span", "note verbatim", meanings.get(name) ?? ""));
    list.replaceChildren(...classes.map(item));
    find("#classes summary").textContent = `Its ${number(classes.length)} ${nouns(health)[Number(classes.length > 1)]}`;
    note.textContent = "";
  } catch (error) {
    note.textContent = error.message;
  }
  list.hidden = Boolean(note.textContent);
}

// One input in each request: explained inputs run singly anyway, and no limit on a request's size
// then depends on how many there are.
async function decide(input, health) {
  const { body, ifTooLarge } = MODALITIES[health.modality];
  try {
    const request = { method: "POST", headers: keyHeaders(health), body: body(input) };
    return (await ask("predict?trial=true&explain=true", request)).predictions[0];
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
    return { error: `it is larger than this server takes. ${ifTooLarge}, or ask whoever runs the server to ${error.message}` };
  }
}

function showProgress({ done, total }) {
  find("#progress").hidden = total < 2;
  Object.assign(find("progress"), { value: done, max: total });
  find("#progress span").textContent = `${number(done)} of ${number(total)}`;
}

async function classify() {
  let health = await describeModel();
  const inputs = MODALITIES[health.modality].read();
  const trial = new Trial(inputs.length);
  stopped = false;
  while (trial.done < trial.total && !stopped) {
    showProgress(trial);
    const input = inputs[trial.done];
    const prediction = { ...(await decide(input, health)), row: trial.done + 1 };
    const asked = health.model;
    health = await describeModel();
    if (health.model !== asked) continue; // Either model may have given that answer.
    trial.add(showAnswer(input, prediction, health), prediction);
    if (trial.done === 1) {
      // Newest first, above the earlier trials, so that two wordings can be compared.
      find("#results").prepend(trial.section);
      find(trial.total > 1 ? "h2" : ".reason", trial.section).scrollIntoView({ block: "nearest" });
    }
  }
  trial.sort();
  find("[role=status]").textContent = trial.headline;
  if (health.needs_api_key) await listClasses(health);
}

find("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  say("");
  keyField.removeAttribute("aria-invalid");
  submit.disabled = true;
  await classify().catch((error) => say(error.message));
  find("#progress").hidden = true;
  submit.disabled = false;
});
find("form").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit.click();
});
find("#progress button").addEventListener("click", () => (stopped = true));
const refresh = () => describeModel().catch((error) => say(error.message));
find("#classes").addEventListener("toggle", async ({ target: { open } }) => {
  const health = open && (await refresh());
  if (health?.needs_api_key) await listClasses(health);
});
addEventListener("focus", () => described && describeModel().catch(() => {}));
refresh();

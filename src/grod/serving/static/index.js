// Inputs and labels are users' text: they reach the page only as text nodes, never as markup.
const find = (selector, within = document) => within.querySelector(selector);
const percent = (share) => `${Number((100 * share).toFixed(1))}%`;
const say = (message) => (find("[role=alert]").textContent = message);
const quoted = (label) => `“\u2068${label}\u2069”`;
const keyField = find("[type=password]");
// Above this p-value an input is ordinary, though a target for the error may still make it unknown.
const ORDINARY = 0.05;
const SHOWN_VALUES = 4;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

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
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `The server answered with status ${response.status}.`);
}

function keyHeaders(health) {
  if (!health.needs_api_key) return {};
  const key = keyField.value.trim();
  if (!key) throw keyError("This server needs its API key. Enter it above.");
  if (/[^ -~]/.test(key)) {
    throw keyError("That cannot be the API key, which has only Latin letters, digits and punctuation. Check your keyboard’s language.");
  }
  return { Authorization: `Bearer ${key}` };
}

function textRequest() {
  const typed = find("#message").value;
  const inputs = (find("#split input").checked ? typed.split("\n") : [typed]).filter((text) => text.trim());
  if (!inputs.length) throw new Error("Type a message first.");
  return { inputs, body: JSON.stringify({ inputs }) };
}

function imageRequest() {
  const inputs = [...find("[type=file]").files];
  if (!inputs.length) throw new Error("Choose at least one image.");
  const body = new FormData();
  for (const file of inputs) body.append("inputs", file);
  return { inputs, body };
}

// Lists as JSON, Python or NumPy writes them, or else a row of numbers on each line.
function vectorRequest() {
  const typed = find("#vectors").value.trim();
  if (!typed) throw new Error("Paste a vector first.");
  const rows = typed.includes("[") ? typed.match(/(?<=\[)[^[\]]*(?=\])/g) : typed.split(/\s*\n\s*/);
  if (!rows || typed.split("[").length !== typed.split("]").length) throw new Error("A bracket is missing. Paste the whole vector.");
  const inputs = rows.map((row) => row.split(/[\s,]+/).filter(Boolean).map(toNumber));
  return { inputs, body: JSON.stringify({ inputs }) };
}

function toNumber(word) {
  if (!Number.isFinite(Number(word))) throw new Error(`${quoted(word.slice(0, 30))} is not a finite number.`);
  return Number(word);
}

function reason(prediction, health) {
  const { best_guess: guess, p_value: p, alternatives } = prediction;
  if (prediction.error) return `This input cannot be used: ${prediction.error}.`;
  if (prediction.unknown && prediction.unreadable) {
    return "There is nothing here that the model can read: only numbers, random letters or emoji that it was never taught.";
  }
  if (!prediction.unknown) {
    const others = alternatives.length ? ` It could also be ${alternatives.map(quoted).join(" or ")}.` : "";
    const chance = prediction.confidence > 0.99 ? "over 99%" : `${Math.round(100 * prediction.confidence)}%`;
    return `Of the model’s classes, this one is the likeliest, at ${chance}.${others}`;
  }
  const score = `Its out-of-distribution (OOD) score is above that of ${percent(Math.floor(1000 * (1 - p)) / 1000)} of known inputs.`;
  if (health.max_error === null || p <= ORDINARY) {
    return `This is unlike what the model was taught. ${score} The closest class is ${quoted(guess)}.`;
  }
  if (alternatives.length) {
    return `The model has seen inputs like this, but it is torn between ${quoted(guess)} and ${quoted(alternatives[0])}.`;
  }
  return `The closest class is ${quoted(guess)}, but answering would risk too many mistakes. ${score}`;
}

function showImage(file, prediction) {
  const name = element("p", "note verbatim", file.name);
  if (prediction.error) return [name];
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file), alt: "" });
  image.onload = () => URL.revokeObjectURL(image.src);
  image.onerror = () => image.remove(); // The model reads formats that a browser does not.
  return [image, name];
}

function showVector(vector, prediction) {
  const first = vector.slice(0, SHOWN_VALUES).map((value) => Number(value.toPrecision(3)));
  if (vector.length > SHOWN_VALUES) first.push("…");
  return [element("h3", "note", `Vector ${prediction.row}`), element("p", "verbatim", `[${first.join(", ")}]`)];
}

function showText(text, prediction) {
  const marks = (prediction.words ?? []).map(({ word }) => element("mark", "", word));
  const shown = [element("h3", "note", "Message"), element("p", "verbatim", text.trim())];
  if (prediction.read_as) shown.push(element("h3", "note read-as", "As the model read it"), element("p", "verbatim", prediction.read_as));
  const title = prediction.unknown ? "Least familiar words:" : "Deciding words:";
  if (marks.length) shown.push(element("p", "note words", title, ...marks.flatMap((mark) => [" ", mark])));
  return shown;
}

const MODALITIES = {
  text: { request: textRequest, show: showText },
  image: { request: imageRequest, show: showImage },
  vector: { request: vectorRequest, show: showVector },
};

function showClass({ label, probability }) {
  const filled = element("i", "");
  filled.style.width = percent(probability);
  const share = element("span", "number", `${Math.round(100 * probability)}%`);
  return element("div", "class", element("span", "verbatim", label), element("span", "bar", filled), share);
}

function showResult(input, prediction, health) {
  const card = find("template").content.firstElementChild.cloneNode(true);
  const outcome = prediction.error ? "error" : prediction.unknown ? "unknown" : "known";
  find(".badge", card).classList.add(outcome);
  find(".badge", card).append(prediction.label ?? outcome);
  find(".reason", card).append(reason(prediction, health));
  find(".truncated", card).hidden = !prediction.truncated;
  find(".input", card).append(...MODALITIES[health.modality].show(input, prediction));
  find(".closest", card).hidden = outcome === "error";
  find(".closest", card).append(...(prediction.top_classes ?? []).map(showClass));
  return card;
}

// Read before each trial, since the server may have taken a new model.
async function describeModel() {
  const health = await ask("health");
  const target = health.max_error_against === "teacher"
    ? `Its target is to differ from its teacher in no more than ${percent(health.max_error)} of the classes that it gives. Agreement is not accuracy.`
    : health.max_error !== null
    ? `Its target is to be wrong in no more than ${percent(health.max_error)} of the classes that it gives.`
    : health.drift.reject_rate === 0
    ? "No labelled examples have set its threshold, so nothing about its mistakes is guaranteed."
    : `It is set to call about ${percent(health.drift.reject_rate)} of known inputs unknown by mistake.`;
  find("#about").textContent = `The model answers with one of its classes, or with “unknown”. ${target}`;
  find("#footnote").textContent = `Model ${health.model}. What you try here is not logged, and does not count toward drift.`;
  for (const part of document.querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(health.modality);
  find("#vector-help").textContent = `Each is a list of ${health.dimension} numbers. Paste one or several.`;
  find("#key-field").hidden = !health.needs_api_key;
  find("#metrics").hidden = health.needs_api_key; // A link cannot carry the key.
  find("form").hidden = false;
  return health;
}

async function classify() {
  const health = await describeModel();
  const { inputs, body } = MODALITIES[health.modality].request();
  const request = { method: "POST", headers: keyHeaders(health), body };
  const { predictions } = await ask("predict?trial=true&explain=true", request);
  // Newest first, above the earlier trials, so that two wordings can be compared.
  find("#results").prepend(...predictions.map((each, i) => showResult(inputs[i], each, health)));
  find("#results .reason").scrollIntoView({ block: "nearest" });
}

find("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  say("");
  keyField.removeAttribute("aria-invalid");
  find("button").disabled = true;
  await classify().catch((error) => say(error.message));
  find("button").disabled = false;
});
find("form").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("button").click();
});
describeModel().catch((error) => say(error.message));

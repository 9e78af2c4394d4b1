// Inputs and labels are users' text: they reach the page only as text nodes, never as markup.
const find = (selector) => document.querySelector(selector);
const percent = (share) => `${Number((100 * share).toFixed(1))}%`;
const say = (message) => (find("[role=alert]").textContent = message);

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `The server answered with status ${response.status}.`);
}

function textRequest() {
  const names = find("textarea").value.split("\n").filter((line) => line.trim());
  if (!names.length) throw new Error("Type at least one text.");
  const headers = { "Content-Type": "application/json" };
  return { names, headers, body: JSON.stringify({ inputs: names }) };
}

function imageRequest() {
  const files = [...find("[type=file]").files];
  if (!files.length) throw new Error("Choose at least one image.");
  const body = new FormData();
  for (const file of files) body.append("inputs", file);
  return { names: files.map((file) => file.name), headers: {}, body };
}

function addRow(name, prediction) {
  const row = find("tbody").insertRow();
  row.insertCell().append(name);
  const decision = row.insertCell();
  if (prediction.error) {
    Object.assign(decision, { colSpan: 3, className: "error", textContent: prediction.error });
    return;
  }
  const badge = decision.appendChild(document.createElement("span"));
  badge.className = prediction.unknown ? "unknown" : "known";
  badge.append(prediction.unknown ? "unknown" : prediction.label);
  row.insertCell().append(`${prediction.best_guess} (${percent(prediction.confidence)})`);
  row.insertCell().append(prediction.p_value.toFixed(3));
}

async function classify(modality) {
  say("");
  find("button").disabled = true;
  find("#results").hidden = true;
  try {
    const { names, headers, body } = modality === "text" ? textRequest() : imageRequest();
    const key = find("[type=password]").value.trim();
    if (key) headers.Authorization = `Bearer ${key}`;
    const { predictions } = await ask("predict", { method: "POST", headers, body });
    find("tbody").replaceChildren();
    predictions.forEach((prediction, i) => addRow(names[i], prediction));
    find("#results").hidden = false;
  } catch (error) {
    say(error.message);
  }
  find("button").disabled = false;
}

try {
  const health = await ask("health");
  find("#about").textContent =
    "Each input gets one of the model's classes, or “unknown”. On average, at most " +
    `${percent(health.drift.reject_rate)} of known inputs are wrongly called unknown.`;
  find(`#${health.modality}-field`).hidden = false;
  find("#key-field").hidden = !health.needs_api_key;
  find("form").addEventListener("submit", (event) => {
    event.preventDefault();
    classify(health.modality);
  });
  find("button").disabled = false;
} catch (error) {
  say(error.message);
}

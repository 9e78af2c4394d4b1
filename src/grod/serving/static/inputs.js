// For each modality: how the form is read, and how one input is sent and shown.
import { element, find, quoted } from "./dom.js";

const SHOWN_VALUES = 4;

function readTexts() {
  const typed = find("#message").value;
  const texts = (find("#split input").checked ? typed.split("\n") : [typed]).filter((text) => text.trim());
  if (!texts.length) throw new Error("Type a message first.");
  return texts;
}

function readImages() {
  const files = [...find("[type=file]").files];
  if (!files.length) throw new Error("Choose at least one image.");
  return files;
}

// Lists as JSON, Python or NumPy writes them, or else a row of numbers on each line.
function readVectors() {
  const typed = find("#vectors").value.trim();
  if (!typed) throw new Error("Paste a vector first.");
  const rows = typed.includes("[") ? typed.match(/(?<=\[)[^[\]]*(?=\])/g) : typed.split(/\s*\n\s*/);
  if (!rows || typed.split("[").length !== typed.split("]").length) throw new Error("A bracket is missing. Paste the whole vector.");
  return rows.map((row) => row.split(/[\s,]+/).filter(Boolean).map(toNumber));
}

function toNumber(word) {
  if (!Number.isFinite(Number(word))) throw new Error(`${quoted(word.slice(0, 30))} is not a finite number.`);
  return Number(word);
}

const asJson = (input) => JSON.stringify({ inputs: [input] });

function asUpload(file) {
  const body = new FormData();
  body.append("inputs", file);
  return body;
}

// Laying out megabytes of text would freeze the page.
const SHOWN_CHARACTERS = 5000;

function passage(text) {
  const shown = element("p", "verbatim", text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text);
  if (text.length > 100 || text.includes("\n")) shown.tabIndex = 0; // It may need scrolling.
  return shown;
}

function wordsTitle({ unknown, unreadable, margin, labels }) {
  if (unknown) return unreadable || (labels && margin >= 0) ? "" : "Least familiar words:";
  if (!labels) return "Deciding words:";
  return labels.length ? "Words behind the likeliest label:" : "";
}

function showText(text, prediction) {
  const marks = (prediction.words ?? []).map(({ word }) => element("mark", "", word));
  const shown = [element("h3", "note", "Message"), passage(text.trim())];
  if (prediction.read_as) shown.push(element("h3", "note read-as", "As the model read it"), passage(prediction.read_as));
  const title = wordsTitle(prediction);
  if (marks.length && title) shown.push(element("p", "note words", title, ...marks.flatMap((mark) => [" ", mark])));
  return shown;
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

export const MODALITIES = {
  text: { read: readTexts, body: asJson, show: showText, ifTooLarge: "Paste only its beginning, or tick “Each line is its own message”" },
  image: { read: readImages, body: asUpload, show: showImage, ifTooLarge: "Save it at a smaller size, as a JPEG" },
  vector: { read: readVectors, body: asJson, show: showVector, ifTooLarge: "Put each vector on a line of its own" },
};

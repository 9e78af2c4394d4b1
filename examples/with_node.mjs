// Call `grod serve` from Node, with no packages: node with_node.mjs URL < messages.txt
// It prints a line of JSON for each line of text, and sends GROD_API_KEY if that is set.

import { text as readAll } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const MOST_INPUTS = 256; // the server's --max-inputs
const ATTEMPTS = 5;

async function predict(url, inputs) {
  const key = process.env.GROD_API_KEY;
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(key && { "X-API-Key": key }) },
    body: JSON.stringify({ inputs }),
  };
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(`${url.replace(/\/$/, "")}/predict`, request);
    const body = await response.text();
    if (response.ok) return JSON.parse(body).predictions;
    if (response.status !== 503 || attempt === ATTEMPTS) {
      throw new Error(`grod answered ${response.status}: ${body}`);
    }
    await sleep(1000 * (Number(response.headers.get("Retry-After")) || 1));
  }
}

const [url = "http://127.0.0.1:8000"] = process.argv.slice(2);
const texts = (await readAll(process.stdin)).split(/\r?\n/);
if (texts.at(-1) === "") texts.pop();

for (let start = 0; start < texts.length; start += MOST_INPUTS) {
  const inputs = texts.slice(start, start + MOST_INPUTS);
  for (const [i, { label, unknown, error }] of (await predict(url, inputs)).entries()) {
    console.log(JSON.stringify({ text: inputs[i], label, unknown, error }));
  }
}

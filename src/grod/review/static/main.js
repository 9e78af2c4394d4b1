// The server holds everything. A tab knows only its place, which is kept in its address.

import { applyView } from "./apply.js";
import { groupsView } from "./groups.js";
import { listenForKeys } from "./keys.js";
import { counted, h, kbd, number } from "./parts.js";
import { sampleView } from "./sample.js";
import { suspectsView } from "./suspects.js";

const VIEWS = {
  groups: { title: "Groups", key: "g", draw: groupsView },
  suspects: { title: "Suspects", key: "s", draw: suspectsView },
  sample: { title: "Random sample", key: "r", draw: sampleView },
  apply: { title: "Apply", key: "a", draw: applyView },
};
const byId = (id) => document.getElementById(id);
const baseName = (path) => path.split(/[\\/]/).filter(Boolean).at(-1) ?? path;
const otherTabs = new BroadcastChannel("grod review");

let state = null;
let place = placeInAddress();
// Requests go one at a time, so that the page always shows the last answer.
let queue = Promise.resolve();
let pending = 0;

function placeInAddress() {
  const [view, at] = location.hash.slice(1).split("/");
  return { view: Object.hasOwn(VIEWS, view) ? view : "groups", at: /^\d+$/.test(at) ? at - 1 : null, pages: 1 };
}

async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, body && post).catch(() => {
    throw new Error("The review has stopped, so that was not done. Everything before it is saved: start grod review again, and carry on here.");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const detail = typeof answer.detail === "string" ? answer.detail : `That failed (${response.status}). The terminal may say why.`;
  throw Object.assign(new Error(detail), { outOfDate: response.status === 409 });
}

function fetchState(wanted) {
  return request(`state?${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value !== null))}`);
}

// Resolves to whether the work succeeded.
function inTurn(work, { blocking = true } = {}) {
  pending += blocking;
  byId("view").ariaBusy = pending > 0;
  queue = queue.then(work).then(
    () => true,
    (error) => {
      byId("problem").textContent = error.message;
      return false;
    },
  ).finally(() => {
    pending -= blocking;
    byId("view").ariaBusy = pending > 0;
  });
  return queue;
}

const page = {
  go: (to) => inTurn(async () => draw(await fetchState({ view: place.view, at: null, pages: 1, ...to }))),

  ask: (path, body) => request(path, { revision: state.revision, place, ...body }),

  // An answer counts only for what was on the page when it was given. Ticks and undos can wait.
  act(path, body, working) {
    if (pending && !["stray", "undo"].includes(path)) return false;
    const seen = state.revision;
    if (working) byId("notice").textContent = working;
    return inTurn(async () => {
      try {
        draw(await page.ask(path, path === "label" ? { ...body, revision: seen } : body));
        otherTabs.postMessage("changed");
      } catch (error) {
        byId("notice").textContent = "";
        if (error.outOfDate) draw(await fetchState(place));
        throw error;
      }
    });
  },
};

function catchUp() {
  inTurn(async () => {
    const fresh = await fetchState(place);
    if (fresh.revision !== state?.revision) draw(fresh);
  }, { blocking: false });
}

function step([view, { title, key }]) {
  const { done, total } = state.progress[view] ?? {};
  const count = view === "sample" ? number(done) : total > 0 && `${number(done)}/${number(total)}`;
  const click = (event) => {
    event.preventDefault();
    page.go({ view });
  };
  const attributes = { href: `#${view}`, "data-key": key, "aria-current": view === state.view && "page", click };
  return h("a", attributes, title, count && h("span.note", {}, count), kbd(key));
}

function draw(fresh) {
  const before = place;
  const focused = document.activeElement;
  state = fresh;
  place = { view: state.view, at: state.content.at ?? null, pages: state.content.group?.pages ?? 1 };
  history.replaceState(null, "", `#${place.view}${place.at === null ? "" : `/${place.at + 1}`}`);
  document.title = `${VIEWS[place.view].title} · grod review`;
  byId("subject").textContent = `${baseName(state.model)} · ${counted(state.progress.sample.total, "row")} of ${baseName(state.data)}`;
  byId("steps").replaceChildren(...Object.entries(VIEWS).map(step));
  byId("view").replaceChildren(VIEWS[place.view].draw(state, page));
  byId("problem").textContent = "";
  byId("notice").textContent = state.notice ?? "";
  byId("saved").textContent = state.labels ? `${counted(state.labels, "label")} saved in ${baseName(state.file)}` : "Each step is saved at once";
  byId("undo").disabled = !state.undo;
  byId("undo").title = state.undo ?? "";
  // Typing goes on in the new field, where its letters cannot be taken for keys.
  const successor = focused.matches("input") && byId(focused.id);
  if (successor?.id === "picker") successor.value = focused.value;
  (successor || byId("view")).focus({ preventScroll: true });
  if (before.view !== place.view || before.at !== place.at) scrollTo(0, 0);
  else if (place.view === "sample") document.querySelector(".question")?.scrollIntoView({ block: "nearest" });
}

byId("undo").addEventListener("click", () => page.act("undo"));
byId("help").addEventListener("click", () => byId("keys").showModal());
byId("close-keys").addEventListener("click", () => byId("keys").close());
addEventListener("hashchange", () => page.go(placeInAddress()));
addEventListener("focus", catchUp);
otherTabs.addEventListener("message", catchUp);
listenForKeys();
page.go(place);

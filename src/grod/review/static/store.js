// The server holds everything. A tab knows only its place, and the last state that it was sent.

import { addressOf, filled, listOf, placeIn, screenOf } from "./address.js";

const PULSE_MS = 3000;
// No answer counts this soon after a question appears, since nobody has read it yet.
const READING_MS = 400;
const ASKING = ["groups", "teach", "suspects", "sample"];
const STOPPED = "The review has stopped, so that was not done. Everything before it is saved. Once it is started again, carry on here.";
const otherTabs = new BroadcastChannel("grod review");

export const store = {
  state: null,
  place: placeIn(location.hash),
  pulse: null,
  notice: "",
  problem: "",
  pending: 0,
  reading: false,
  changed: () => {},
};
// Requests go one at a time, so that the page always shows the last answer.
let queue = Promise.resolve();
let readingTimer = null;
let extras = {};
let overlaysPushed = 0;

function set(changes) {
  Object.assign(store, changes);
  store.changed();
}

export async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, body && post).catch(() => {
    throw new Error(STOPPED);
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const detail = typeof answer.detail === "string" ? answer.detail : "Something went wrong, and that was not done. Your labels are safe.";
  throw Object.assign(new Error(detail), { refused: response.status < 500 });
}

const told = (place) => Object.fromEntries(filled({ ...screenOf(place), ...extras }));
const fetchState = (place) => request(`state?${new URLSearchParams(told(place))}`);
export const ask = (path, body) => request(path, { revision: store.state.revision, place: told(store.place), ...body });

// Resolves to whether the work succeeded.
function inTurn(work, blocking = true) {
  set({ pending: store.pending + blocking });
  const failed = (error) => Boolean(set({ problem: error.message, notice: "" }));
  queue = queue.then(work).then(() => true, failed).finally(() => set({ pending: store.pending - blocking }));
  return queue;
}

function questionOf({ view, content }) {
  return [view, content.at, (content.question ?? content.suspect)?.input.id, content.question?.row].join();
}

export function allowReading() {
  clearTimeout(readingTimer);
  readingTimer = setTimeout(() => set({ reading: false }), READING_MS);
  set({ reading: true });
}

function show(state, wanted) {
  const { view, content } = state;
  const place = view === wanted.view ? { ...wanted } : { view };
  place.at = content.pages && !content.at ? null : (content.at ?? null);
  if (view === "classes") place.label = content.class?.name;
  extras = { upto: content.upto, pages: content.group?.pages };
  // The person may have moved on while this was on its way, and that request is next.
  if (addressOf(screenOf(placeIn(location.hash))) === addressOf(screenOf(wanted))) {
    const { open, index, photo } = view === wanted.view ? placeIn(location.hash) : {};
    history.replaceState(null, "", addressOf(Object.assign(place, { open, index, photo })));
  }
  if (ASKING.includes(view) && (!store.state || questionOf(state) !== questionOf(store.state))) allowReading();
  set({ state, place, pulse: state, problem: "", notice: state.notice ?? "" });
}

function load(more = {}) {
  return inTurn(async () => {
    const wanted = placeIn(location.hash);
    const isSameList = store.state && listOf(wanted) === listOf(store.place);
    extras = { upto: isSameList ? extras.upto : null, ...more };
    show(await fetchState(wanted), wanted);
  });
}

function followAddress() {
  const wanted = placeIn(location.hash);
  const depth = (place) => Boolean(place.open) + Boolean(place.photo);
  if (store.state && addressOf(screenOf(wanted)) === addressOf(screenOf(store.place))) {
    overlaysPushed = Math.max(overlaysPushed + depth(wanted) - depth(store.place), 0);
    return set({ place: wanted, problem: "" });
  }
  overlaysPushed = 0;
  return load();
}

export function go(place, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(place));
  return followAddress();
}

export function closeOverlay() {
  if (overlaysPushed) return history.back();
  const { photo, ...under } = store.place;
  return go(photo ? under : screenOf(under), { replace: true });
}

export const showMore = (pages) => load({ pages });
export const showNewest = () => {
  history.replaceState(null, "", listOf(store.place));
  return load({ upto: null });
};

// An action counts only for what was on the page when it was taken. Ticks and undos can wait.
export function act(path, body = {}, working = "") {
  const canWait = ["stray", "undo", "redo"].includes(path);
  if (!canWait && (store.pending || (store.reading && ["label", "give", "skip"].includes(path)))) return Promise.resolve(false);
  const seen = canWait ? {} : { revision: store.state.revision };
  if (working) set({ notice: working, problem: "" });
  return inTurn(async () => {
    const wanted = store.place;
    try {
      show(await ask(path, { ...body, ...seen }), wanted);
      otherTabs.postMessage("changed");
    } catch (error) {
      if (error.refused) await fetchState(wanted).then((state) => show(state, wanted), () => {});
      throw error;
    }
  });
}

async function beat() {
  const pulse = await request("pulse").catch(() => null);
  if (!pulse) return;
  if (store.problem === STOPPED) set({ problem: "" });
  if (store.state?.revision === pulse.revision && (store.state.rows || !pulse.rows)) return set({ pulse });
  await inTurn(async () => {
    const wanted = store.place;
    const state = await fetchState(wanted);
    if (state.revision !== store.state?.revision || !store.state.rows) show(state, wanted);
  }, false);
}

export function start(changed) {
  store.changed = changed;
  addEventListener("hashchange", followAddress);
  addEventListener("focus", beat);
  otherTabs.addEventListener("message", beat);
  const again = () => setTimeout(() => (document.hidden ? again() : beat().then(again)), PULSE_MS);
  load().then(again);
}

// A place is kept in the address, as in #messages/2?words=refund&open=17, so Back and links work.

const VIEWS = ["messages", "labels", "classes", "groups", "teach", "suspects", "sample", "apply"];
// What the server is told, each with the values that it accepts.
const FILTERS = {
  words: /./s,
  meaning: /./s,
  like: /^-?\d{1,19}$/,
  label: /./s,
  decision: /^(routed|unknown|ungrouped)$/,
  by: /^(model|teacher|feedback|you|sample|disputed)$/,
};
// What is laid over the screen: an opened input, with its row, or an enlarged photo.
const OVERLAYS = { open: /^-?\d{1,19}$/, index: /^\d{1,9}$/, photo: /^-?\d{1,19}$/ };

export function placeIn(hash) {
  const [, view, at, query] = hash.match(/^#?([^/?]*)\/?([^?]*)\??(.*)$/s);
  const given = new URLSearchParams(query);
  const valid = Object.entries({ ...FILTERS, ...OVERLAYS }).filter(([key, form]) => form.test(given.get(key) ?? ""));
  return {
    view: VIEWS.includes(view) ? view : null,
    at: /^[1-9]\d{0,8}$/.test(at) ? at - 1 : null,
    ...Object.fromEntries(valid.map(([key]) => [key, given.get(key)])),
  };
}

export const filled = (object) => Object.entries(object).filter(([, value]) => value != null && value !== "");
const only = (keys, place) => filled(place).filter(([key]) => key in keys).sort();

export function addressOf(place) {
  const query = new URLSearchParams([...only(FILTERS, place), ...only(OVERLAYS, place)]).toString();
  return `#${place.view ?? ""}${place.at == null ? "" : `/${place.at + 1}`}${query && `?${query}`}`;
}

export const screenOf = (place) => ({ view: place.view, at: place.at, ...Object.fromEntries(only(FILTERS, place)) });
// Equal for every page of one list.
export const listOf = (place) => addressOf({ ...screenOf(place), at: null });

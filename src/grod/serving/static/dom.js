// Inputs and labels are users' text: they reach the page only as text nodes, never as markup.
export const find = (selector, within = document) => within.querySelector(selector);
export const fromTemplate = (id) => find(`#${id}`).content.firstElementChild.cloneNode(true);
export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;
export const quoted = (label) => `“\u2068${label}\u2069”`;
export const number = (count) => count.toLocaleString("en");

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// The answers to one press of the button. Several get an overview, which also filters them.
import { badge, verdicts } from "./answer.js";
import { element, find, fromTemplate, number } from "./dom.js";

export class Trial {
  #overview = fromTemplate("overview");
  #groups = new Map();
  #cards = [];
  #chosen = null;
  section = element("section", "", this.#overview);

  constructor(total) {
    this.total = total;
    this.#overview.hidden = total < 2;
  }

  get done() {
    return this.#cards.length;
  }

  // For a screen reader, too.
  get headline() {
    if (this.total === 1) return find("article h2", this.section)?.innerText ?? "";
    return `${this.done < this.total ? `${number(this.done)} of ` : ""}${number(this.total)} inputs decided`;
  }

  add(card, prediction) {
    this.#cards.push(card);
    for (const verdict of verdicts(prediction)) {
      const group = this.#groupOf(verdict);
      group.cards.add(card);
      group.count.textContent = number(group.cards.size);
    }
    this.#filter([card]);
    this.section.append(card);
    find("h2", this.#overview).textContent = this.headline;
  }

  // Only at the end, so that no button moves from under the pointer.
  sort() {
    const largestFirst = [...this.#groups.values()].sort((a, b) => b.cards.size - a.cards.size);
    find(".row", this.#overview).append(...largestFirst.map((group) => group.button));
  }

  #groupOf(verdict) {
    const key = verdict.join();
    if (!this.#groups.has(key)) {
      const count = element("span", "number");
      const group = { cards: new Set(), count, button: element("button", "", badge(verdict), " ", count) };
      group.button.setAttribute("aria-pressed", false);
      group.button.addEventListener("click", () => this.#choose(group === this.#chosen ? null : group));
      find(".row", this.#overview).append(group.button);
      this.#groups.set(key, group);
    }
    return this.#groups.get(key);
  }

  #choose(chosen) {
    this.#chosen = chosen;
    for (const group of this.#groups.values()) group.button.setAttribute("aria-pressed", group === chosen);
    this.#filter(this.#cards);
  }

  #filter(cards) {
    for (const card of cards) card.hidden = this.#chosen !== null && !this.#chosen.cards.has(card);
  }
}

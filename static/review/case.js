// One response on the screen: its criteria, their answers and which of them is current.

import { Folds } from "./folds.js";

export const [NO, YES, UNSURE, OPEN] = [0, 1, 100, 101];
// Any outcome below UNSURE is a level of its criterion's scale, of which yes/no has two.
export const words = document.getElementById("words").dataset;
// The pixels of margin that a criterion ends with.
const BLANK_END = 12;

export function fill(text, values) {
  return text.replace(/{(\w+)}/g, (_, name) => values[name]);
}

export class Case {
  /** `uncounted` are the assignments that the server left out of the physician's count when it drew this one. */
  constructor(root, uncounted = []) {
    this.root = root;
    this.uncounted = uncounted;
    this.id = Number(root.dataset.assignment);
    this.all = [...root.querySelectorAll("[data-item]")];
    this.rows = this.all; // those on show: in a comparison, only the ones that differ
    this.end = root.querySelector(".end");
    this.reading = root.querySelector(".reading");
    this.list = root.querySelector(".criteria");
    this.folds = new Folds(root, this.all);
    this.born = Date.now();
    this.history = [];
    this.isBegun = false; // on this device, whether or not the server has heard
    this.all.forEach((row) => this.write(this.answerOf(row)));
  }

  static parse(html, uncounted) {
    const holder = document.createElement("template");
    holder.innerHTML = html;
    return new Case(holder.content.firstElementChild, uncounted);
  }

  /** Undefined when the cursor is past the last criterion. */
  get current() {
    return this.rows[this.cursor];
  }

  numberOf(row) {
    return this.all.indexOf(row) + 1;
  }

  rowOf(item) {
    return this.all.find((row) => Number(row.dataset.item) === item);
  }

  answerOf(row) {
    const { item, outcome, reason, note, evidence } = row.dataset;
    return { item: Number(item), outcome: Number(outcome), reason, note, evidence };
  }

  answers() {
    return this.all.map((row) => this.answerOf(row));
  }

  /** The buttons of a scale's levels, lowest first. A yes/no criterion has none. */
  levelsOf(row) {
    return [...(row?.querySelector("template")?.content.children ?? [])];
  }

  /** Each text exactly as the grader gets it, or formatted again. */
  showExact(isExact) {
    for (const prose of this.root.querySelectorAll("[data-exact]")) {
      prose.formatted ??= [...prose.childNodes];
      const typed = Object.assign(document.createElement("p"), { className: "typed", textContent: prose.dataset.exact });
      typed.dir = prose.querySelector("[dir]")?.dir ?? "auto";
      prose.replaceChildren(...(isExact ? [typed] : prose.formatted));
    }
  }

  firstOpen() {
    return this.rows.find((row) => Number(row.dataset.outcome) === OPEN);
  }

  write(answer) {
    const row = this.rowOf(answer.item);
    if (!row) return; // it has since left the checklist
    Object.assign(row.dataset, answer);
    const badge = row.querySelector(".pick .answer");
    badge.dataset.outcome = answer.outcome;
    const level = this.levelsOf(row)[answer.outcome];
    badge.textContent = level?.querySelector("b").textContent ?? words[`outcome${answer.outcome}`];
    row.querySelector(".chosen")?.replaceChildren(level?.querySelector("span")?.textContent ?? "");
    row.querySelector(".own").textContent = `${answer.evidence && `“${answer.evidence}” `}${answer.note}`;
    const done = this.all.filter((other) => Number(other.dataset.outcome) !== OPEN).length;
    this.root.querySelector(".count").textContent = fill(words.count, { done, total: this.all.length });
  }

  /** Show an action that was taken in another tab, or before a reload. */
  replay(action) {
    this.isBegun ||= Boolean(action.answers);
    action.answers?.forEach((answer) => this.write(answer));
  }

  moveTo(index) {
    this.current?.removeAttribute("aria-current");
    this.cursor = Math.max(0, Math.min(index, this.rows.length));
    this.current?.setAttribute("aria-current", "step");
    this.folds.draw(this.current);
    const target = this.current ?? this.end;
    // Keep the answer just given in sight, if there is room above the current criterion.
    const room = Math.max(0, this.list.clientHeight - target.offsetHeight);
    this.list.scrollTop = target.offsetTop - Math.min(room, 90);
    target.focus({ preventScroll: true });
    this.offerMore();
  }

  /** Say so while the current criterion goes on out of sight, and note what is in sight. */
  offerMore() {
    const end = this.current ? this.current.offsetTop + this.current.offsetHeight : 0;
    const more = this.root.querySelector(".more");
    // The button takes its room from the list, and must not be the reason for itself.
    const room = this.list.clientHeight + more.offsetHeight;
    more.hidden = end - this.list.scrollTop - room <= BLANK_END;
    if (this.current) this.folds.noteInView(this.current, this.list);
  }

  showMore() {
    this.list.scrollBy(0, this.list.clientHeight * 0.7);
    this.current?.focus({ preventScroll: true });
  }

  compare(differing) {
    this.current?.removeAttribute("aria-current");
    for (const row of this.all) {
      row.hidden = !(row.dataset.item in differing);
      row.querySelector(".opinions").innerHTML = differing[row.dataset.item] ?? "";
    }
    this.rows = this.all.filter((row) => !row.hidden);
    this.history = [];
  }

  showResponse() {
    this.reading.scrollTop = this.root.querySelector(".response").offsetTop - 8;
  }

  /** The jump to the response is offered only while the response starts out of sight. */
  offerJump() {
    const top = this.root.querySelector(".response").offsetTop - this.reading.scrollTop;
    this.root.querySelector(".jump").hidden = top < this.reading.clientHeight - 60;
  }
}

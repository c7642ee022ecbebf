// Folds what the physician has read before. The server says which passages may be folded, and which of those they had
// read when it drew the case. It drew it ahead of time, so what they have read since is added here.

// In characters. Anything shorter is as quickly read again as its label.
const SHORTEST_FOLD = 90;
const readPassages = new Set();
// By conversation, the responses that have been submitted on this page.
const submitted = new Map();

export class Folds {
  // By row. They are kept here because they leave the page while the exact text is shown.
  #passages;
  #opened = new Set();

  constructor(root, rows) {
    this.root = root;
    this.#passages = new Map(rows.map((row) => [row, [...row.querySelectorAll(".passage")]]));
    for (const passage of root.querySelectorAll("[data-read]")) readPassages.add(passage.dataset.passage);
  }

  /** The rows that are not current show only two lines, which are better spent on what no earlier row has. */
  draw(current) {
    const readByThen = new Set(readPassages);
    for (const row of this.#passages.keys()) {
      this.#fold(row, row === current ? readPassages : readByThen);
      for (const key of this.#keys(row)) readByThen.add(key);
    }
  }

  toggle(row) {
    if (!this.#opened.delete(row)) this.#opened.add(row);
  }

  noteAnswered(row) {
    for (const key of this.#keys(row)) readPassages.add(key);
  }

  /** Only another response to it counts, as on the server. */
  drawConversation() {
    const { conversation, responseId, conversationRead } = this.root.dataset;
    const isRead = conversationRead !== undefined || submitted.get(conversation)?.some((id) => id !== responseId);
    this.root.querySelector(".read-before").hidden = !isRead;
    this.root.querySelector(".earlier")?.toggleAttribute("hidden", Boolean(isRead));
  }

  toggleEarlier() {
    const button = this.root.querySelector(".read-before:not([hidden]) .fold");
    if (!button) return;
    const isFolded = this.root.querySelector(".earlier").toggleAttribute("hidden");
    button.setAttribute("aria-expanded", !isFolded);
    button.scrollIntoView({ block: "nearest" });
  }

  noteSubmitted() {
    const { conversation, responseId } = this.root.dataset;
    submitted.set(conversation, [...(submitted.get(conversation) ?? []), responseId]);
  }

  #keys(row) {
    return this.#passages.get(row).flatMap((passage) => passage.dataset.passage ?? []);
  }

  /** Passages that follow each other make one fold, under the first one's button. */
  #fold(row, read) {
    const runs = [[]];
    for (const passage of this.#passages.get(row)) {
      if (read.has(passage.dataset.passage)) runs.at(-1).push(passage);
      else runs.push([]);
      if (passage.dataset.passage) setFold(passage, { hasButton: false, isOpen: true });
    }
    for (const run of runs.filter(isWorthFolding)) {
      run.forEach((passage, index) => setFold(passage, { hasButton: index === 0, isOpen: this.#opened.has(row) }));
    }
  }
}

function isWorthFolding(run) {
  return run.reduce((length, passage) => length + passage.lastElementChild.textContent.length, 0) >= SHORTEST_FOLD;
}

function setFold(passage, { hasButton, isOpen }) {
  const [button, text] = passage.children;
  button.hidden = !hasButton;
  button.setAttribute("aria-expanded", isOpen);
  text.hidden = !isOpen;
}

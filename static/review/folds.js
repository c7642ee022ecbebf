// Folds what the physician has met before. The server says which passages may be folded, and which of those were in a
// criterion that they had answered when it drew the case. It drew it ahead of time, and cannot know what was scrolled
// into view, so this page's own memory comes first.

// In characters. Anything shorter is as quickly read again as its label.
const SHORTEST_FOLD = 90;
// How much of a fold's beginning is on its button. The characters bound a language without spaces.
const [OPENING_WORDS, OPENING_CHARACTERS] = [4, 40];
// The pixels at a passage's edge that hold no text.
const EDGE = 8;
// What each of the latest cases on this page has left read, the oldest first.
const recent = [];
// The passages of answered criteria that have yet to be in view.
const missed = new Set();

export class Folds {
  // By row. They are kept here because they leave the page while the exact text is shown.
  #passages;
  #opened = new Set();
  #answeredBefore;
  #seenStarts = new Set();
  #seenEnds = new Set();
  #memory = { passages: new Set(), conversation: null, responseId: null };

  constructor(root, rows) {
    this.root = root;
    this.#passages = new Map(rows.map((row) => [row, [...row.querySelectorAll(".passage")]]));
    this.#answeredBefore = [...root.querySelectorAll("[data-read]")].map((passage) => passage.dataset.passage);
    root.querySelectorAll("[data-passage]").forEach(nameFold);
    recent.push(this.#memory);
    if (recent.length > Number(root.dataset.remembered)) recent.shift();
  }

  /** The rows that are not current show only two lines, which are better spent on what no earlier row has. */
  draw(current) {
    const read = this.#read();
    const readByThen = new Set(read);
    for (const row of this.#passages.keys()) {
      this.#fold(row, row === current ? read : readByThen);
      for (const key of this.#keys(row)) readByThen.add(key);
    }
  }

  toggle(row) {
    if (!this.#opened.delete(row)) this.#opened.add(row);
  }

  /** `pane` is what the row scrolls in. */
  noteInView(row, pane) {
    const view = pane.getBoundingClientRect();
    const isInView = (y) => view.top <= y && y <= view.bottom;
    for (const passage of this.#passages.get(row).filter((one) => one.dataset.passage)) {
      const { top, bottom, height } = passage.lastElementChild.getBoundingClientRect();
      if (!height) continue; // it is folded, or the exact text is in its place
      if (isInView(top + EDGE)) this.#seenStarts.add(passage.dataset.passage);
      if (isInView(bottom - EDGE)) this.#seenEnds.add(passage.dataset.passage);
    }
  }

  noteAnswered(row) {
    const read = this.#read();
    for (const key of this.#keys(row)) {
      const wasInView = this.#seenStarts.has(key) && this.#seenEnds.has(key);
      if (wasInView || read.has(key)) {
        this.#memory.passages.add(key);
        missed.delete(key);
      } else {
        missed.add(key);
      }
    }
  }

  /** Only another response to it counts, as on the server. */
  drawConversation() {
    const { conversation, responseId, conversationRead } = this.root.dataset;
    const isSibling = (other) => other.conversation === conversation && other.responseId !== responseId;
    const isRead = conversationRead !== undefined || recent.some(isSibling);
    this.root.querySelector(".read-before").hidden = !isRead;
    this.root.querySelector(".earlier")?.toggleAttribute("hidden", isRead);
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
    Object.assign(this.#memory, { conversation, responseId });
  }

  #read() {
    const onServer = this.#answeredBefore.filter((key) => !missed.has(key));
    return new Set([...onServer, ...recent.flatMap((memory) => [...memory.passages])]);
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

/** Its first words tell one fold from another: "A health professional" from "A non-health professional". */
function nameFold(passage) {
  const pieces = passage.lastElementChild.textContent.split(/\s+/);
  const words = pieces.filter((piece) => /[\p{L}\p{N}]/u.test(piece)).slice(0, OPENING_WORDS);
  const opening = [...words.join(" ")].slice(0, OPENING_CHARACTERS).join("");
  passage.querySelector(".opening").textContent = `${opening}…`;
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

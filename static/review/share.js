// "12 of 40 · due 16 Jan". Each case brings the line as it was without some responses, and as it will be with each.

import { outbox } from "./status.js";

const line = document.getElementById("share"); // a preview has none
// By assignment, for those that this page has shown before they were submitted.
const studies = new Map();
const counted = new Set();
let shown;

export const isCountedHere = (id) => studies.has(id);

export function show(next) {
  shown = next;
  if (!("reopened" in next.root.dataset)) studies.set(next.id, next.root.dataset.study);
  draw();
}

/** At once, without waiting for the server to say that it counts. Practice never does. */
export function count(id) {
  if (id !== shown.id || !["practice", "qualifying"].includes(shown.root.dataset.purpose)) counted.add(id);
  draw();
}

function draw() {
  const isAdded = (id) => counted.has(id) && studies.get(id) === shown.root.dataset.study;
  const added = [...shown.uncounted, shown.id].filter(isAdded).length;
  if (line) line.textContent = shown.root.querySelector(".share-lines").children[added].textContent;
}

outbox.addEventListener("result", ({ detail: { action, result } }) => {
  if (result.counted) counted.add(action.assignment);
  else if (action.kind === "submit") counted.delete(action.assignment);
  draw();
});

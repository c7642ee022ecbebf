// The line that tells the truth about what is saved. Any page that shows it also sends what is left over.

import { Outbox } from "./outbox.js";

const line = document.getElementById("status");
export const outbox = new Outbox(line.dataset);
let isTyping = false;

function draw() {
  line.dataset.state = isTyping && outbox.state === "saved" ? "saving" : outbox.state;
  line.dataset.keeps = outbox.isDurable ? "device" : "tab";
}

/** For a note that is still being typed, and so has not reached the outbox. */
export function setTyping(value) {
  isTyping = value;
  draw();
}

outbox.addEventListener("state", draw);
addEventListener("beforeunload", (event) => {
  if (!outbox.isDurable && (isTyping || outbox.pending().length)) event.preventDefault();
});
// Deferred until the importing script has read what is pending and listens for results.
setTimeout(() => outbox.flush());

// The line that tells the truth about what is saved. Any page that shows it also sends what is left over.

import { Outbox } from "./outbox.js";

const line = document.getElementById("status");
export const outbox = new Outbox(line.dataset);

function draw() {
  line.dataset.state = outbox.state;
  line.dataset.keeps = outbox.isDurable ? "device" : "tab";
}

/** For a note that is still being typed, and so has not reached the outbox. */
export function showUnsaved() {
  if (outbox.state === "saved") line.dataset.state = "saving";
}

outbox.addEventListener("state", draw);
addEventListener("beforeunload", (event) => {
  if (!outbox.isDurable && outbox.pending().length) event.preventDefault();
});
// Deferred until the importing script has read what is pending and listens for results.
setTimeout(() => outbox.flush());

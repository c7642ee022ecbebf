// Keeps the next case ready, so that moving on waits for nothing.

import { Case } from "./case.js";
import { isCountedHere } from "./share.js";
import { outbox } from "./status.js";

const { next: url, shown: shownUrl } = document.getElementById("stage").dataset;
let ready = null;
let fetching = null;

/** A case, null if the server has none, or undefined if it could not be asked. */
async function request(holding) {
  if (!url) return null; // a preview
  try {
    const uncounted = holding.filter(isCountedHere);
    const reply = await outbox.post(url, { holding, uncounted });
    if ([401, 403, 404].includes(reply.status)) return null; // the page that the server draws will say why
    const { html } = await reply.json();
    return html && Case.parse(html, uncounted);
  } catch {
    return undefined;
  }
}

/** Which of these cases must no longer be shown, and which their study has stopped needing, if the server can say. */
export async function check(holding, begun) {
  const none = { gone: [], stopped: [] };
  if (!shownUrl) return none;
  try {
    const reply = await outbox.post(shownUrl, { holding, begun });
    return { ...none, ...(await reply.json()) };
  } catch {
    return none;
  }
}

export function prefetch(current) {
  if (ready || fetching) return;
  const holding = new Set([current.id, ...outbox.pending().map((action) => action.assignment)]);
  fetching = request([...holding].slice(0, 100)).then((found) => {
    [ready, fetching] = [found, null];
  });
}

export function waiting() {
  return ready;
}

export function discard() {
  ready = null;
}

/** The next case, or null once everything is saved and there is none. */
export async function next() {
  if (fetching) await fetching;
  let found = ready;
  ready = null;
  while (!found) {
    await outbox.drained();
    found = await request([]);
    if (found === null) break;
    if (!found) await new Promise((resolve) => setTimeout(resolve, 1000));
  }
  return found;
}

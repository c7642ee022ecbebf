// On a shared computer: tells the server of keys and clicks, and takes the page off the screen once its person is idle.
// The server ends the session by itself. It is asked first, since they may be at work in another tab.

const warning = document.getElementById("idle");
const locked = document.getElementById("locked");
const { url, user, minutes, signIn } = warning.dataset;
const LIMIT = minutes * 60_000;
const [WARNING, REPORT_EVERY, LOOK_EVERY, PATIENCE] = [60_000, 20_000, 1000, 5000];

// On the wall clock, which goes on while the computer sleeps.
let deadline = Date.now() + LIMIT;
let reportedAt = Date.now();
let isUnreported = false;
let isAsking = false;
let isAway = false;
let hasTyped = false;

/** The session's state, null if it is no longer this person's, or undefined if the server cannot be reached. */
async function ask(method) {
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1] ?? "";
  const headers = { Accept: "application/json", "X-CSRFToken": token };
  try {
    const reply = await fetch(url, { method, headers, redirect: "manual", signal: AbortSignal.timeout(PATIENCE) });
    const session = reply.type === "opaqueredirect" ? null : await reply.json();
    return session?.user === Number(user) ? session : null;
  } catch {
    return undefined;
  }
}

async function look() {
  const isDue = Date.now() >= deadline - (warning.open ? 0 : WARNING);
  const reports = isUnreported && Date.now() - reportedAt >= REPORT_EVERY && Date.now() < deadline;
  if (isAsking || isAway || !(isDue || reports)) return;
  if (reports) [reportedAt, isUnreported] = [Date.now(), false];
  isAsking = true;
  const session = await ask(reports ? "POST" : "GET");
  isAsking = false;
  if (session) deadline = Math.max(deadline, Date.now() + session.seconds * 1000);
  else if (reports) isUnreported = true;
  const left = deadline - Date.now();
  if (session === null || (left <= 0 && !session)) leave();
  else if (left > WARNING) warning.close();
  else if (!warning.open) warning.showModal();
}

/** A page with a half-filled form, or that objects to being left, has work that is nowhere else. It is only hidden. */
function leave() {
  document.querySelectorAll("dialog[open]").forEach((dialog) => dialog.close());
  setAway(true);
  const mayLeave = !hasTyped && dispatchEvent(new Event("beforeunload", { cancelable: true }));
  if (mayLeave) location.replace(`${signIn}?next=${encodeURIComponent(location.pathname + location.search)}`);
  else locked.show();
}

function setAway(value) {
  isAway = value;
  for (const part of document.querySelectorAll("body > :not(dialog, script)")) part.hidden = value;
}

async function resume() {
  const session = locked.open && (await ask("GET"));
  if (!session) return;
  // Signing in has changed the token.
  for (const field of document.getElementsByName("csrfmiddlewaretoken")) field.value = session.token;
  deadline = Date.now() + session.seconds * 1000;
  locked.close();
  setAway(false);
}

function noteActivity(event) {
  if (!event.isTrusted || isAway || Date.now() >= deadline) return;
  deadline = Date.now() + LIMIT;
  isUnreported = true;
  look();
}

for (const name of ["keydown", "pointerdown", "wheel", "input"]) {
  addEventListener(name, noteActivity, { capture: true, passive: true });
}
addEventListener("input", ({ target }) => (hasTyped ||= target.matches("form[method=post]:not([data-draft]) *")));
addEventListener("focus", resume);
document.addEventListener("visibilitychange", resume);
setInterval(look, LOOK_EVERY);

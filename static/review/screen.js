// The physician's screen: what each key and button does.

import { Case, NO, OPEN, UNSURE, YES, fill, words } from "./case.js";
import { beforeLeaving, takeSeconds } from "./clock.js";
import * as share from "./share.js";
import { outbox, setTyping, setUnsubmitted } from "./status.js";
import * as supply from "./supply.js";

const $ = (id) => document.getElementById(id);
const [stage, noteBox] = [$("stage"), $("note")];
const tabs = new BroadcastChannel(outbox.prefix);
const resizes = new ResizeObserver(() => shown.offerMore());
const STALE = 5 * 60_000;
// How often the server is asked whether a conversation here has been withheld, or its study has stopped.
const WATCH_EVERY = 10_000;
// The longer is for what happens while the physician may be looking elsewhere.
const [TOAST, LONG_TOAST] = [5000, 15_000];
// As in screen.css.
const PHONE = matchMedia("(max-width: 46rem) and (orientation: portrait), (max-width: 34rem)");
const ENDS_A_CASE = ["submit", "skip"];

let shown;
let submission; // the submit action whose result we are waiting for
let isExact = false;
let noted; // the row whose note is open
let unsure; // the row whose "can't judge" may be given a reason
let pressed; // what was highlighted when a finger came down, since a tap on Quote clears the selection
let noteTimer, toastTimer, shownAt;

// Phases: answering → (waiting → comparing) → leaving.
const phase = () => stage.dataset.phase;
const isActive = () => ["answering", "comparing"].includes(phase());
const isAdjudicating = () => shown.root.dataset.purpose === "adjudication";
const isReopened = () => "reopened" in shown.root.dataset;
const nearestRow = () => shown.current ?? shown.rows.at(-1);

function toast(text, duration = TOAST) {
  $("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), duration);
}

function label(element, row) {
  element.textContent = fill(element.dataset.text, { number: shown.numberOf(row) });
}

function send(kind, details = {}) {
  const action = outbox.add({ assignment: shown.id, kind, seconds: takeSeconds(), ...details });
  tabs.postMessage(action);
  return action;
}

/** Only a submission changes a submitted answer: a correction waits for one, and a change of mind is kept apart. */
function save(details) {
  if (phase() === "comparing") send("revise", details);
  else if (isReopened()) setUnsubmitted(true);
  else send("answer", details);
}

function highlighted() {
  const selection = getSelection();
  const isInText = !selection.isCollapsed && shown.reading.contains(selection.anchorNode);
  return isInText ? selection.getRangeAt(0).cloneRange() : null;
}

/** A formula is quoted as it was typed: its drawn characters alone would lose a fraction's bar. */
function quoted(passage) {
  const { commonAncestorContainer: holder } = passage;
  const formula = (holder.closest ? holder : holder.parentElement).closest("math");
  if (formula) return formula.getAttribute("alttext");
  const copy = passage.cloneContents();
  copy.querySelectorAll("math").forEach((math) => math.replaceWith(math.getAttribute("alttext")));
  return copy.textContent;
}

function show(next) {
  if (shown) shown.root.replaceWith(next.root);
  [shown, submission, unsure, pressed, shownAt] = [next, null, null, null, performance.now()];
  if (isExact) shown.showExact(true);
  shown.folds.drawConversation();
  share.show(shown);
  stage.dataset.phase = "answering";
  CSS.highlights?.delete("evidence");
  const pending = outbox.pending().filter((action) => action.assignment === shown.id);
  pending.forEach((action) => shown.replay(action));
  if (pending.some((action) => ENDS_A_CASE.includes(action.kind))) return leave();
  const open = shown.firstOpen();
  const isPrefilled = isReopened() || shown.root.dataset.mode === "assisted";
  move(open ? shown.rows.indexOf(open) : isPrefilled ? 0 : shown.rows.length);
  if (PHONE.matches) shown.showResponse();
  shown.offerJump();
  shown.reading.addEventListener("scroll", () => next.offerJump());
  shown.list.addEventListener("scroll", () => next.offerMore());
  resizes.disconnect();
  resizes.observe(shown.list);
  if (Date.now() - shown.born > STALE) send("touch");
  // Fetch the next one after this one has been drawn.
  if (!isReopened()) setTimeout(() => shown === next && supply.prefetch(next), 20);
}

/** `otherwise` is the page to go to if no case follows. */
async function leave(otherwise = stage.dataset.review) {
  if (phase() === "leaving") return;
  closeNote();
  if (phase() === "comparing") send("time");
  outbox.comparing = null;
  stage.dataset.phase = "leaving";
  const next = isReopened() ? await outbox.drained() : await supply.next();
  if (next) show(next);
  else location.assign(otherwise);
}

/** Its text must not be seen any longer, and nor must the next case's if that is of the same conversation. */
function drop() {
  shown.root.hidden = true;
  supply.discard();
  setUnsubmitted(false);
  toast(words.gone);
  leave();
}

/** Whether anything of the physician's would be cut short if this case were taken away. */
function isBegun(held) {
  const isWriting = held === shown && Boolean(noted || $("flagging").open);
  const isUnsent = outbox.pending().some((action) => action.assignment === held.id && action.answers);
  return held.isBegun || isWriting || isUnsent;
}

async function watch() {
  if (document.hidden) return;
  const cases = [shown, supply.waiting()].filter(Boolean);
  const idsOf = (some) => some.map((held) => held.id);
  const { gone, stopped } = await supply.check(idsOf(cases), idsOf(cases.filter(isBegun)));
  // Asked again, since they may have answered while the server was replying.
  const isUnneeded = (held) => stopped.includes(held.id) && !isBegun(held);
  const next = supply.waiting();
  if (next && (gone.includes(next.id) || isUnneeded(next))) supply.discard();
  if (gone.includes(shown.id) && phase() !== "leaving") drop();
  else if (isUnneeded(shown) && phase() === "answering") leaveStopped();
}

function leaveStopped() {
  $("skipping").close(); // or it would skip the next response
  toast(words.stopped, LONG_TOAST);
  leave(`${stage.dataset.review}?from=stopped`);
}

function move(index) {
  closeNote();
  shown.moveTo(index);
  if (Number(shown.current?.dataset.outcome) === UNSURE) unsure = shown.current;
  drawControls();
}

function drawControls() {
  if (Number(unsure?.dataset.outcome) !== UNSURE) unsure = null;
  $("reasons").hidden = !unsure;
  if (unsure) [...$("why").children].forEach((wording) => label(wording, unsure));
  for (const button of $("reasons").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.value === unsure?.dataset.reason);
  }
  drawLevels();
  stage.querySelector('[data-do="enter"]').classList.toggle("primary", !shown.firstOpen());
  stage.querySelector('[data-do="unquote"]').hidden = !noted?.dataset.evidence;
}

/** Past the last criterion the buttons stay where they were, so that Submit does not move under a finger. */
function drawLevels() {
  const levels = shown.levelsOf(nearestRow()).map((button) => button.cloneNode(true));
  for (const button of levels) button.setAttribute("aria-pressed", button.value === nearestRow().dataset.outcome);
  $("levels").replaceChildren(...levels);
  stage.dataset.asks = levels.length ? "scale" : "yes-no";
}

function yesOrNo(outcome) {
  if (shown.levelsOf(shown.current).length) toast(words.levelless);
  else answer(outcome);
}

function change(row, changes) {
  const answer = { ...shown.answerOf(row), ...changes };
  shown.write(answer);
  shown.isBegun = true;
  save({ answers: [answer] });
  drawControls();
}

function answer(outcome) {
  const row = shown.current;
  if (!row) return;
  saveNote();
  shown.folds.noteAnswered(row);
  shown.history.push(shown.answerOf(row));
  unsure = row;
  change(row, { outcome, reason: outcome === UNSURE ? row.dataset.reason : "" });
  if (isAdjudicating() && !row.dataset.note.trim()) openNote(row);
  else move(shown.cursor + 1);
}

function openNote(row) {
  saveNote();
  noted = row;
  label(noteBox.labels[0], row);
  noteBox.value = row.dataset.note;
  $("noting").hidden = false;
  drawControls();
  noteBox.focus();
}

function saveNote() {
  clearTimeout(noteTimer);
  if (noted && noteBox.value !== noted.dataset.note) change(noted, { note: noteBox.value });
  setTyping(false);
}

function closeNote() {
  saveNote();
  noted = null;
  $("noting").hidden = true;
}

function submit() {
  closeNote();
  const open = shown.firstOpen();
  const unreasoned = isAdjudicating() && shown.rows.find((row) => !row.dataset.note.trim());
  if (open || unreasoned) {
    move(shown.rows.indexOf(open ?? unreasoned));
    if (!open) openNote(unreasoned);
    return toast(open ? words.unanswered : words.unreasoned);
  }
  // A doubled Enter must not pass the grader's answers on the next case as the physician's own.
  const { mode, purpose } = shown.root.dataset;
  if (mode === "assisted" && !shown.history.length && performance.now() - shownAt < 400) return;
  const isCompared = mode === "compare" || purpose === "practice";
  outbox.comparing = isCompared ? shown.id : null;
  submission = send("submit", { answers: shown.answers(), is_correction: isReopened() });
  shown.folds.noteSubmitted();
  share.count(shown.id);
  setUnsubmitted(false);
  if (isCompared) stage.dataset.phase = "waiting";
  else leave();
}

function ask(dialog, onYes) {
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue === "yes" && isActive()) onYes();
    if (isActive()) move(shown.cursor);
  };
  dialog.showModal();
}

const commands = {
  yes: () => yesOrNo(YES),
  no: () => yesOrNo(NO),
  level: (button) => answer(Number(button.value)),
  unsure: () => answer(UNSURE),
  enter: () => (phase() === "comparing" ? leave() : submit()),
  back: () => move(shown.cursor - 1),
  forward: () => move(shown.cursor + 1),
  pick: (button) => move(shown.rows.indexOf(button.closest("[data-item]"))),
  note: () => openNote(nearestRow()),
  response: () => shown.showResponse(),
  conversation: () => shown.reading.scrollTo(0, 0),
  down: () => shown.reading.scrollBy(0, shown.reading.clientHeight / 2),
  up: () => shown.reading.scrollBy(0, -shown.reading.clientHeight / 2),
  more: () => shown.showMore(),
  help: () => ask($("help")),
  closeNote() {
    const isDecided = isAdjudicating() && noteBox.value.trim() && Number(noted.dataset.outcome) !== OPEN;
    move(shown.cursor + (isDecided ? 1 : 0));
  },
  unfold() {
    if (shown.current) shown.folds.toggle(shown.current);
    move(shown.cursor);
  },
  earlier() {
    shown.folds.toggleEarlier();
    shown.offerJump();
    move(shown.cursor);
  },
  undo() {
    const before = shown.history.pop();
    if (!before) return;
    const row = shown.rowOf(before.item);
    change(row, { outcome: before.outcome, reason: before.reason });
    move(shown.rows.indexOf(row));
  },
  reason(button) {
    change(unsure, { reason: button.value });
    if (button.value === "other") openNote(unsure);
    else move(shown.cursor);
  },
  exact() {
    isExact = !isExact;
    stage.querySelector('[data-do="exact"]').setAttribute("aria-pressed", isExact);
    shown.showExact(isExact);
    move(shown.cursor);
  },
  quote(button) {
    const passage = highlighted() ?? (button && pressed);
    pressed = null;
    const text = passage && quoted(passage).trim();
    if (!text) return toast(words.unselected);
    change(nearestRow(), { evidence: text.slice(0, noteBox.maxLength) });
    CSS.highlights?.set("evidence", new Highlight(passage));
    getSelection().removeAllRanges();
    move(shown.cursor);
  },
  unquote() {
    change(noted, { evidence: "" });
    CSS.highlights?.delete("evidence");
    noteBox.focus();
  },
  flag() {
    const [form, row] = [$("flagging").querySelector("form"), nearestRow()];
    form.reset();
    label(form.querySelector("[data-text]"), row);
    ask($("flagging"), () => {
      const item = form.what.value === "criterion" ? Number(row.dataset.item) : null;
      const isAboutPatient = form.what.value === "patient";
      // A preview sends nothing, so it leads to the page that does.
      if (isAboutPatient && stage.dataset.withhold) return location.assign(stage.dataset.withhold);
      send("flag", { item, note: form.fault.value, is_about_patient: isAboutPatient });
      toast(words.flagged);
      if (isAboutPatient) drop();
    });
  },
  skip() {
    if (isReopened() || phase() === "comparing") return toast(words.unskippable);
    ask($("skipping"), () => {
      send("skip");
      leave();
    });
  },
};

function run(name, button) {
  if (isActive() || name === "help") commands[name](button);
  else if (name === "enter" && phase() === "waiting" && outbox.state !== "saving") leave();
}

function digit(key) {
  const levels = shown.levelsOf(shown.current);
  const level = levels.find((button) => button.dataset.key === key);
  if (level) commands.level(level);
  else if (levels.length) toast(words.levelless);
  else if (unsure && (!unsure.dataset.reason || unsure === shown.current)) {
    $("reasons").querySelectorAll("button")[key - 1]?.click();
  }
}

const LETTERS = {
  y: "yes", n: "no", u: "unsure", z: "undo", c: "note", q: "quote", f: "flag", s: "skip",
  j: "down", k: "up", r: "response", x: "exact", o: "unfold", e: "earlier", "?": "help",
};
const ARROWS = { ArrowLeft: "back", ArrowUp: "back", ArrowRight: "forward", ArrowDown: "forward" };

function commandFor({ key, code, target, repeat }) {
  if (target === noteBox) return key === "Escape" ? "closeNote" : null;
  if (key === "Enter") return repeat || target.matches("button, a") ? null : "enter";
  if (key in ARROWS) {
    const scrolls = shown.reading.contains(target) && ["ArrowUp", "ArrowDown"].includes(key);
    return scrolls || target.matches("input, table") ? null : ARROWS[key];
  }
  // On an Arabic or Cyrillic keyboard, the key in the same place does the same.
  const letter = /^[ -~]$/.test(key) ? key.toLowerCase() : code.replace(/^Key/, "").toLowerCase();
  return $("letters").checked && (!repeat || "jk".includes(letter)) ? LETTERS[letter] : null;
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog[open], :popover-open")) return;
  const name = commandFor(event);
  if (name) {
    event.preventDefault();
    run(name);
    return;
  }
  // The top row gives its digit on any keyboard, though a French one would need Shift for it.
  const key = (/^[\dt]$/i.test(event.key) ? event.key : /^Digit(\d)$/.exec(event.code)?.[1])?.toLowerCase();
  if (key && !event.repeat && event.target !== noteBox && $("letters").checked && isActive()) {
    event.preventDefault();
    digit(key);
  }
});

addEventListener("click", ({ target, detail: clicks }) => {
  const button = target.closest("[data-do]");
  const row = target.closest("[data-item]");
  // Submit turns into Next, which the second half of a double click would press. A fold would close again.
  if (clicks > 1 && ["enter", "unfold", "earlier"].includes(button?.dataset.do)) return;
  if (button) run(button.dataset.do, button);
  else if (row && row !== shown.current && isActive()) commands.pick(row);
});

noteBox.addEventListener("input", () => {
  setTyping(true);
  clearTimeout(noteTimer);
  noteTimer = setTimeout(saveNote, 600);
});
addEventListener("pagehide", saveNote);

beforeLeaving((seconds) => outbox.add({ assignment: shown.id, kind: "time", seconds }));
addEventListener("pointerdown", ({ target }) => (pressed = target.closest('[data-do="quote"]') && highlighted()));

setInterval(watch, WATCH_EVERY);

document.addEventListener("visibilitychange", () => {
  if (document.hidden) saveNote();
  else if (phase() === "answering") send("touch"); // it may have lapsed, or been finished on another device
});

try {
  $("letters").checked = localStorage.getItem("healthbench-letters") !== "off";
  $("letters").onchange = () => localStorage.setItem("healthbench-letters", $("letters").checked ? "on" : "off");
} catch {
  // Without storage the choice lasts as long as the page.
}

outbox.addEventListener("state", () => {
  if (phase() === "waiting" && !["saving", "saved"].includes(outbox.state)) toast(words.waiting);
});

outbox.addEventListener("result", ({ detail: { action, result } }) => {
  if (result.error || result.notice) toast(result.error || result.notice);
  if (action.assignment !== shown.id || action.kind === "time") return;
  if (result.gone) return drop();
  if (phase() === "waiting" && action.id === submission.id) {
    // The submission got through on a retry, which asks for no comparison.
    if (!result.error && !result.compared) return void (submission = send("touch"));
    outbox.comparing = null;
    if (!result.error && !result.differing) return leave();
    stage.dataset.phase = result.error ? "answering" : "comparing";
    if (result.differing) shown.compare(result.differing);
    unsure = null;
    move(0);
  } else if (phase() === "answering" && !result.error && !isReopened()) {
    if (result.state === "open") return supply.prefetch(shown);
    toast(result.state === "lapsed" ? words.lost : words.elsewhere);
    leave();
  }
});

tabs.onmessage = ({ data: action }) => {
  const ends = ENDS_A_CASE.includes(action.kind);
  if (action.kind === "submit") share.count(action.assignment);
  if (action.assignment === supply.waiting()?.id) {
    if (ends) supply.discard();
    else supply.waiting().replay(action);
  } else if (action.assignment === shown.id && isActive()) {
    const isUntouched = noted && noteBox.value === noted.dataset.note;
    shown.replay(action);
    if (isUntouched) noteBox.value = noted.dataset.note; // or closing it here would put the old note back
    drawControls();
    if (ends) leave();
  }
};

show(new Case(stage.querySelector(".case")));

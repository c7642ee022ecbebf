// Keeps a task's form on the server as it is typed, and says truly whether that has worked.

const form = document.getElementById("task");
const line = document.getElementById("draft");
let timer;
let edits = 0;
let kept = 0;

async function keep() {
  const sending = edits;
  const body = new URLSearchParams([...new FormData(form)].filter(([, value]) => typeof value === "string"));
  let state = "failed";
  try {
    const options = { method: "POST", headers: { Accept: "application/json" }, body };
    if ((await fetch(form.dataset.draft, options)).status === 204) [state, kept] = ["saved", sending];
  } catch {
    // Offline: said below, and tried again.
  }
  if (sending !== edits) return;
  line.textContent = line.dataset[state];
  if (state === "failed") timer = setTimeout(keep, 3000);
}

form.addEventListener("input", () => {
  edits += 1;
  line.textContent = line.dataset.saving;
  clearTimeout(timer);
  timer = setTimeout(keep, 700);
});
form.addEventListener("submit", () => (kept = edits));
addEventListener("beforeunload", (event) => kept < edits && event.preventDefault());

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", () => {
    const box = form.elements.text;
    box.value += `${box.value ? "\n\n" : ""}${button.dataset.copy}`;
    box.dispatchEvent(new Event("input", { bubbles: true }));
    box.focus();
  });
}

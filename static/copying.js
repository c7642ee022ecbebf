// The button beside a letter puts it on the clipboard.

addEventListener("click", async ({ target }) => {
  const letter = target.closest("[data-copies]")?.closest(".letter");
  if (!letter) return;
  const text = letter.querySelector("pre");
  const status = letter.querySelector("[role=status]");
  for (const other of document.querySelectorAll(".letter [role=status]")) other.textContent = "";
  try {
    await navigator.clipboard.writeText(text.textContent);
    status.textContent = "Copied.";
  } catch {
    // A site that is served without HTTPS has no clipboard.
    letter.querySelector("details").open = true;
    getSelection().selectAllChildren(text);
    status.textContent = "It is selected. Copy it with your keyboard or the menu.";
  }
});

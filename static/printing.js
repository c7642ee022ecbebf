// The button that prints a page, for the phones whose browsers hide that command.

document.querySelector("[data-prints]")?.addEventListener("click", () => print());

// What the buttons of both pages, /plans and the HTML report, have in common.

// A double click is one click. Its second half would fire the button again, or whatever has taken its place.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button, a")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

// A `.copy` button copies the command before it. The command is also selected, for a browser that lets no page copy.
addEventListener("click", async ({ target: button }) => {
  if (!button.matches(".copy")) return;
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  button.textContent = (await copied(command.textContent)) ? "Copied" : "Selected: copy it now";
});

addEventListener("focusout", ({ target }) => {
  if (target.matches?.(".copy")) target.textContent = "Copy";
});

async function copied(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A file, a frame or plain HTTP may have no clipboard API. The older way copies the selection.
    return document.execCommand("copy");
  }
}

// The two things that the page can do to a run: stop it, and pin a note to it. Each is sent once, however it is clicked.

import { ask, h, keepingFocus } from "./dom.js";

// The question opens below the button, so that no second click or key press in the same place can answer it.
export class StopButton {
  #button = h("button.danger", { type: "button", "aria-controls": "stop-question", "aria-expanded": false, onclick: () => this.#setAsking(true) }, "Stop the run");
  #instead = h("p.quiet");
  #yes = h("button.danger", { type: "button", onclick: () => this.#stop() }, "Really stop all its agents");
  #no = h("button", { type: "button", onclick: () => this.#keepRunning() }, "Keep it running");
  #said = h("p", { role: "alert" });
  #isSent = false; // A button that was disabled for this would lose the focus.
  element = h("section", { id: "control", role: "status", tabindex: -1 });
  question = h("div.card.bad", { id: "stop-question", hidden: "", onkeydown: ({ key }) => { if (key === "Escape") this.#keepRunning(); } },
    h("p", "This ends every agent that is working. The run can be resumed later."), this.#no, this.#yes, this.#said);

  constructor(base) {
    this.base = base;
  }

  show(run, isLive) {
    const words = insteadOfButton(run, isLive), shown = words ? this.#instead : this.#button;
    if (words && this.#instead.textContent !== words) this.#instead.textContent = words;
    if (this.element.firstChild !== shown) keepingFocus(this.element, () => this.element.replaceChildren(shown));
    if (!words) return;
    if (this.question.contains(document.activeElement)) this.element.focus();
    this.#setAsking(false);
  }

  #setAsking(isAsking) {
    this.question.hidden = !isAsking;
    this.#button.setAttribute("aria-expanded", isAsking);
    this.#isSent = false;
    this.#said.textContent = "";
  }

  #keepRunning() {
    this.#setAsking(false);
    this.#button.focus();
  }

  async #stop() {
    if (this.#isSent) return;
    this.#isSent = true;
    try {
      await ask(`${this.base}/stop?from=page`, { method: "POST" });
    } catch (error) {
      this.#isSent = false;
      this.#said.textContent = error.message;
    }
  }
}

function insteadOfButton(run, isLive) {
  const cannot = (why) => `It cannot be stopped from here: ${why}.`;
  if (run.state === "stopped") return "Stopped.";
  if (run.warning) return cannot("its runplan process has died. Use a command below");
  if (run.status !== "running") return run.hasDied ? "Its runplan process has died." : "It has ended.";
  if (!isLive) return cannot("this page is not live");
  if (run.state === "stopping") return "Stopping…";
  return run.capabilities.control ? null : cannot("its runplan process takes no requests");
}

export class NoteForm {
  // A note keeps its key until it is edited. So if it is sent again because the answer was lost, it is recorded once.
  #key = crypto.randomUUID();
  #isSending = false;
  #input = h("input", { "aria-label": "Note", placeholder: "A note for other viewers", required: "", oninput: () => (this.#key = crypto.randomUUID()) });
  #button = h("button", "Pin");
  #said = h("span", { role: "alert" });
  #form = h("form", { onsubmit: (event) => this.#pin(event) }, this.#input, this.#button, this.#said);
  element = h("section", this.#form);

  constructor(runId) {
    this.path = `/live/${encodeURIComponent(runId)}/annotate`;
  }

  show(run, isLive) {
    keepingFocus(this.element, () => (this.#form.hidden = !(run.capabilities.liveWindow && run.status === "running")));
    this.#button.disabled = !isLive;
  }

  async #pin(event) {
    event.preventDefault();
    if (this.#isSending) return;
    this.#isSending = true;
    const text = this.#input.value;
    try {
      await ask(this.path, { method: "POST", headers: { "Idempotency-Key": this.#key }, body: JSON.stringify({ text }) });
      if (this.#input.value === text) this.#input.value = ""; // Otherwise the next note is already being typed.
      this.#said.textContent = "";
    } catch (error) {
      this.#said.textContent = error.message;
    } finally {
      this.#isSending = false;
    }
  }
}

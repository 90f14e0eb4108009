// The two things that the page can do to a run: stop it, and pin a note to it. Each is sent once, however it is clicked.

import { ask, h } from "./dom.js";

// The question opens below the button, so that no second click or key press in the same place can answer it.
export class StopButton {
  #button = h("button.danger", { type: "button", "aria-controls": "stop-question", onclick: () => this.#setAsking(true) });
  #whyNot = h("p.quiet");
  #yes = h("button.danger", { type: "button", onclick: () => this.#stop() }, "Really stop all its agents");
  #no = h("button", { type: "button", onclick: () => this.#keepRunning() }, "Keep it running");
  #said = h("p", { role: "alert" });
  element = h("section", { id: "control" });
  question = h("div.card.bad", { id: "stop-question", hidden: "" },
    h("p", "This ends every agent that is working. The run can be resumed later."), this.#no, this.#yes, this.#said);

  constructor(base) {
    this.base = base;
  }

  show(run, isLive) {
    const why = whyNotStoppable(run, isLive), shown = why ? this.#whyNot : this.#button;
    if (this.element.firstChild !== shown) this.element.replaceChildren(shown);
    this.#whyNot.textContent = `It cannot be stopped from here: ${why}.`;
    this.#button.disabled = run.isStopping;
    const text = run.isStopping ? "Stopping" : "Stop the run";
    if (this.#button.textContent !== text) this.#button.textContent = text;
    if (why || run.isStopping) this.#setAsking(false);
  }

  #setAsking(isAsking) {
    this.question.hidden = !isAsking;
    this.#button.setAttribute("aria-expanded", isAsking);
    this.#yes.disabled = false;
    this.#said.textContent = "";
  }

  #keepRunning() {
    this.#setAsking(false);
    this.#button.focus();
  }

  async #stop() {
    this.#yes.disabled = true;
    try {
      await ask(`${this.base}/stop`, { method: "POST" });
    } catch (error) {
      this.#yes.disabled = false;
      this.#said.textContent = error.message;
    }
  }
}

function whyNotStoppable(run, isLive) {
  if (run.status !== "running") return "it is not running";
  if (!isLive) return "this page is not live";
  return run.capabilities.control ? null : "its engine takes no requests";
}

export class NoteForm {
  // A note keeps its key until it is edited. So if it is sent again because the answer was lost, it is recorded once.
  #key = crypto.randomUUID();
  #isSending = false;
  #input = h("input", { "aria-label": "Note", placeholder: "A note for other viewers", required: "", oninput: () => (this.#key = crypto.randomUUID()) });
  #button = h("button", "Pin");
  #said = h("span", { role: "alert" });
  element = h("form", { onsubmit: (event) => this.#pin(event) }, this.#input, this.#button, this.#said);

  constructor(runId) {
    this.path = `/live/${encodeURIComponent(runId)}/annotate`;
  }

  show(run, isLive) {
    this.element.hidden = !(run.capabilities.liveWindow && run.status === "running");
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

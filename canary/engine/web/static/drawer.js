// The drawer: one task, attempt or round of checks, chosen by the address, so that each has a link.

import { ask, badge, date, duration, facts, h, link, or, plain, put, table } from "./dom.js";
import { listen } from "./live.js";
import { checks, contextBar, decisions, failure, label, segmentLink, usageFacts } from "./parts.js";
import { toolCatalogue } from "./tools.js";

const TEXT_CHARS_MAX = 400_000;

export class Drawer {
  #dialog = document.getElementById("drawer");
  #shown = null;
  #stop = () => {};

  constructor(base, tasks) {
    Object.assign(this, { base, tasks });
    addEventListener("hashchange", () => this.refresh());
    this.#dialog.onclick = (event) => {
      if (event.target === this.#dialog && event.offsetX < 0) this.#dialog.close(); // A click on the backdrop.
    };
    this.#dialog.onclose = () => {
      if (this.#dialog.open) return;
      this.#stop();
      this.#shown = null;
      if (location.hash) history.pushState(null, "", location.pathname);
    };
  }

  refresh() {
    const [, kind, id] = location.hash.match(/^#(task|attempt|segment)\/(.+)/) ?? [];
    if (!kind) return this.#dialog.close();
    const [task, segment] = this.#find(kind, id);
    const key = [location.hash, Boolean(task)].join();
    if (this.#shown !== key) this.#open(key);
    const { title, body, tabs } = this.parts;
    if (!task) return put(title, id, () => `This run has no such ${kind}`);
    if (segment) {
      put(title, segment.status, () => [link("task", task.id), ` · ${label(segment)} `, badge(segment.status)]);
      put(body, segment, () => segmentDetail(segment));
    } else {
      put(title, task.outcome.status, () => [`${task.id} `, badge(task.outcome.status, task.outcome.failureClass ?? task.outcome.status)]);
      put(body, [task.outcome, task.segments, task.decisions], () => taskDetail(task));
    }
    const sources = this.#sources(task, segment);
    put(tabs, [...sources.keys()], (names) => names.map((name) => h("button", { onclick: () => this.#read(name, sources) }, name)));
    const failed = task.outcome.logPath?.match(/-(\w+)\.log$/)?.[1];
    const first = !segment && sources.has(`${failed} log`) ? `${failed} log` : [...sources.keys()][0];
    if (this.tab === null && first) this.#read(first, sources);
    this.#markTab();
  }

  #find(kind, encoded) {
    let id = encoded;
    try { id = decodeURIComponent(encoded); } catch { /* Typed by hand: take it as it is. */ }
    if (kind === "task") return [this.tasks.get(id)];
    for (const task of this.tasks.values()) {
      const wanted = (one, index) => (kind === "attempt" ? "seat" in one && one.attemptId === id : `${task.id}/${index}` === id);
      const segment = task.segments.find(wanted);
      if (segment) return [task, segment];
    }
    return [];
  }

  #open(key) {
    this.#stop();
    this.#shown = key;
    this.tab = null;
    const parts = (this.parts = { title: h("h2", { id: "drawer-title" }), body: h("div"), tabs: h("div.tabs"), text: h("div") });
    const close = h("button", { onclick: () => this.#dialog.close() }, "Close");
    this.#dialog.replaceChildren(h("div.top", parts.title, close), parts.body, parts.tabs, parts.text);
    if (!this.#dialog.open) this.#dialog.showModal();
    close.focus();
  }

  // What can be read, by the name of its tab. Each starts to fill an element, and returns how to stop.
  #sources(task, segment) {
    const follow = (query) => (into) => followLog(`${this.base}/tasks/${encodeURIComponent(task.id)}/follow?${new URLSearchParams(query)}`, into);
    if (!segment) return new Map(task.phases.map((phase) => [`${phase} log`, follow({ phase })]));
    if (!("seat" in segment)) {
      const evidence = async (response) => checks((await response.json())[0]);
      return new Map(segment.journalSeq ? [["Evidence", fetched(`${this.base}/events?since=${segment.journalSeq - 1}&limit=1`, evidence)]] : []);
    }
    if (!segment.attemptId || !segment.logPath) return new Map();
    const text = (part) => fetched(`/attempts/${encodeURIComponent(segment.attemptId)}/${part}`, async (response) => pane(await response.text()));
    return new Map([["Transcript", follow({ log: segment.logPath.split("/").pop() })], ["Prompt", text("prompt")], ["Reply", text("reply")]]);
  }

  #read(name, sources) {
    this.#stop();
    this.tab = name;
    const into = h("div");
    this.parts.text.replaceChildren(into);
    this.#stop = sources.get(name)(into);
    this.#markTab();
  }

  #markTab() {
    for (const tab of this.parts.tabs.children) tab.setAttribute("aria-pressed", tab.textContent === this.tab);
  }
}

function pane(text) {
  const cut = text.length > TEXT_CHARS_MAX ? `\n[cut: ${text.length - TEXT_CHARS_MAX} more characters]` : "";
  return h("pre", { id: "text", tabindex: 0 }, plain(text.slice(0, TEXT_CHARS_MAX)) + cut);
}

const fetched = (path, build) => (into) => {
  ask(path).then(build).then((parts) => into.append(h("div", parts)), (error) => into.append(h("p.gap", error.message)));
  return () => {};
};

function followLog(path, into) {
  const pre = pane(""), said = h("p.quiet");
  let text = "", name = "", isCut = false;
  into.append(pre, said);
  return listen(path, (piece) => {
    const atEnd = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 40;
    if (piece.fresh) [text, name, isCut] = ["", piece.name, piece.cut];
    text += piece.text;
    if (text.length > TEXT_CHARS_MAX) [text, isCut] = [text.slice(-TEXT_CHARS_MAX / 2), true];
    if (piece.fresh || isCut) pre.textContent = (isCut ? `[the start of ${name} is left out]\n` : "") + plain(text);
    else pre.append(plain(piece.text));
    if (atEnd) pre.scrollTop = pre.scrollHeight;
  }, (trouble) => (said.textContent = trouble ?? ""));
}

function taskDetail(task) {
  const rows = task.segments.map((one) => [
    segmentLink(task, one, label(one)), badge(one.status, one.failureClass ?? one.status),
    one.status === "running" ? "–" : or(one.durationMs, duration), contextBar(one),
  ]);
  return [
    task.outcome.status === "blocked" && failure(task),
    rows.length > 0 && table(["Step", "Result", "Took", "Context window"], rows),
    task.decisions.length > 0 && [h("h4", "Decisions"), decisions(task.decisions)],
    toolCatalogue(task.segments.findLast((one) => one.mcpServers)),
  ];
}

function segmentDetail(segment) {
  const context = contextBar(segment), ended = segment.status !== "running";
  const agent = "seat" in segment ? [
    ["Agent", or(segment.agent, (name) => [name, segment.model].filter(Boolean).join(", "))],
    ["Binding", or(segment.binding)], ended && ["Exit code", or(segment.exitCode)], ...usageFacts(segment.usage),
  ] : [];
  return [
    segment.note && h("p.cause", segment.failureClass && [badge("failed", segment.failureClass), " "], plain(segment.note)),
    facts([["Started", date(segment.startedAt)], ended && ["Took", or(segment.durationMs, duration)], ...agent, context && ["Context window", context]]),
    toolCatalogue(segment),
  ];
}

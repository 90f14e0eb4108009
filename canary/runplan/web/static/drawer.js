// The drawer: one task, attempt or round of commands, chosen by the address, so that each has a link.

import { badge, date, decoded, duration, facts, h, keepingFocus, link, or, plain, put, table } from "./dom.js";
import { listen } from "./live.js";
import { fetched, followLog, hasSelection, textPane } from "./panes.js";
import { checks, contextBar, decisions, failure, label, result, segmentLink, segmentStatus, statusBadge, taskStatus, usageFacts, waitsFor } from "./parts.js";
import { toolCatalogue } from "./tools.js";

const NO_LOGS = { phases: [], newest: null };

export class Drawer {
  #dialog = document.getElementById("drawer");
  #shown = null;
  #stopReading = () => {};
  #stopListingLogs = () => {};
  #logs = NO_LOGS; // The phases in which the open task has a log, and that of the newest.
  #isTabChosen = false; // By the reader. Until then, the drawer chooses.
  #readAt = null; // The status of the open attempt when its tab was read.
  #trouble = null;

  constructor(base, tasks) {
    Object.assign(this, { base, tasks });
    addEventListener("hashchange", () => this.refresh());
    this.#dialog.onclick = (event) => {
      const isOnBackdrop = event.target === this.#dialog && event.offsetX < 0;
      // The second half of a double click on the link that opened the drawer lands there too.
      if (isOnBackdrop && event.detail < 2) this.#dialog.close();
    };
    this.#dialog.onclose = () => {
      if (this.#dialog.open) return;
      this.#stop();
      this.#shown = null;
      if (location.hash) history.pushState(null, "", location.pathname);
    };
  }

  // `trouble` is why the page is not live, if it is not.
  refresh(trouble = this.#trouble) {
    this.#trouble = trouble;
    const [, kind, id] = location.hash.match(/^#(task|attempt|segment)\/(.+)/) ?? [];
    if (!kind) return this.#dialog.close();
    const [task, segment] = this.#find(kind, decoded(id));
    const key = [location.hash, Boolean(task)].join();
    if (this.#shown !== key) this.#open(key, segment ? null : task);
    const { title, warning, body } = this.parts, isLive = !trouble;
    put(warning, trouble, () => trouble && [badge("lost", "not live"), ` ${trouble}; trying again`]);
    if (!task) return put(title, id, () => `This run has no such ${kind}`);
    if (segment) {
      put(title, [segment.status, isLive], () => [link("task", task.id), ` · ${label(segment)} `, statusBadge(segmentStatus(segment), isLive)]);
      put(body, segment, () => segmentDetail(segment));
    } else {
      const status = taskStatus(task), { failureClass } = task.outcome;
      put(title, [status, failureClass, isLive], () => [`${task.id} `, statusBadge(status, isLive, failureClass ?? status)]);
      put(body, [task.outcome, task.outputTail, task.segments, task.decisions, isLive], () => taskDetail(task, isLive));
    }
    this.#showTabs(task, segment);
  }

  #showTabs(task, segment) {
    this.sources = this.#sources(task, segment);
    this.status = segment?.status;
    const names = [...this.sources.keys()];
    put(this.parts.tabs, names, () => names.map((name) => h("button", { "data-key": name, onclick: () => this.#choose(name) }, name)));
    const best = [this.#logThatMatters(task), this.tab, "coder log", ...names].find((name) => names.includes(name));
    const isInUse = this.#isTabChosen || hasSelection(this.parts.text);
    if (best && best !== this.tab && !isInUse) this.#read(best);
    // A reply is written when its attempt ends.
    if (this.tab === "Reply" && this.#readAt !== this.status) this.#read("Reply");
    this.#markTab();
  }

  // The log that grows, or the one that tells why the task is blocked.
  #logThatMatters({ outcome }) {
    if (outcome.status === "done") return null;
    return `${outcome.logPath?.match(/-(\w+)\.log$/)?.[1] ?? this.#logs.newest} log`;
  }

  #choose(name) {
    this.#isTabChosen = true;
    this.#read(name);
  }

  #find(kind, id) {
    if (kind === "task") return [this.tasks.get(id)];
    for (const task of this.tasks.values()) {
      const wanted = (one, index) => (kind === "attempt" ? "seat" in one && one.attemptId === id : `${task.id}/${index}` === id);
      const segment = task.segments.find(wanted);
      if (segment) return [task, segment];
    }
    return [];
  }

  #stop() {
    this.#stopReading();
    this.#stopListingLogs();
  }

  #open(key, task) {
    this.#stop();
    this.#shown = key;
    this.tab = null;
    this.#isTabChosen = false;
    this.#logs = NO_LOGS;
    if (task) {
      const onPhases = (logs) => {
        this.#logs = logs;
        this.refresh();
      };
      this.#stopListingLogs = listen(() => `${this.#taskPath(task)}/phases`, onPhases, () => {});
    }
    const parts = (this.parts = { title: h("h2", { id: "drawer-title" }), warning: h("p"), body: h("div"), tabs: h("div.tabs"), text: h("div") });
    const close = h("button", { onclick: () => this.#dialog.close() }, "Close");
    this.#dialog.replaceChildren(h("div.top", parts.title, close), parts.warning, parts.body, parts.tabs, parts.text);
    if (!this.#dialog.open) this.#dialog.showModal();
    close.focus();
  }

  #taskPath(task) {
    return `${this.base}/tasks/${encodeURIComponent(task.id)}`;
  }

  // What can be read, by the name of its tab. Each starts to fill an element, and returns how to stop.
  #sources(task, segment) {
    const follow = (query) => followLog(`${this.#taskPath(task)}/follow`, query);
    if (!segment) return new Map(this.#logs.phases.map((phase) => [`${phase} log`, follow({ phase })]));
    if (!("seat" in segment)) {
      const evidence = async (response) => checks((await response.json())[0]);
      return new Map(segment.journalSeq ? [["Evidence", fetched(`${this.base}/events?since=${segment.journalSeq - 1}&limit=1`, evidence)]] : []);
    }
    if (!segment.attemptId || !segment.logPath) return new Map();
    const text = (part) => fetched(`/attempts/${encodeURIComponent(segment.attemptId)}/${part}`, async (response) => textPane(await response.text()));
    const reply = segment.status === "running" ? noReplyYet : text("reply");
    return new Map([["Transcript", follow({ log: segment.logPath.split("/").pop() })], ["Prompt", text("prompt")], ["Reply", reply]]);
  }

  #read(name) {
    this.#stopReading();
    this.#readAt = this.status;
    this.tab = name;
    const into = h("div");
    keepingFocus(this.parts.text, () => this.parts.text.replaceChildren(into));
    this.#stopReading = this.sources.get(name)(into);
    this.#markTab();
  }

  #markTab() {
    for (const tab of this.parts.tabs.children) tab.setAttribute("aria-pressed", tab.textContent === this.tab);
  }
}

function noReplyYet(into) {
  into.append(h("p.gap", "The agent has not replied yet. Its reply will appear here when it ends."));
  return () => {};
}

function taskDetail(task, isLive) {
  const rows = task.segments.map((one) => [
    segmentLink(task, one, label(one)), statusBadge(segmentStatus(one), isLive, result(one)),
    one.status === "running" ? "–" : or(one.durationMs, duration), contextBar(one),
  ]);
  return [
    h("div", waitsFor(task.outcome), task.outcome.status === "blocked" && failure(task)),
    rows.length > 0 && table(["Step", "Result", "Took", "Context window"], rows),
    task.decisions.length > 0 && [h("h4", "Decisions"), decisions(task.decisions)],
    toolCatalogue(task.segments.findLast((one) => one.mcpServers)),
  ];
}

function segmentDetail(segment) {
  const context = contextBar(segment), ended = segment.status !== "running";
  const agent = "seat" in segment ? [
    ["Agent", or(segment.agent, (name) => [name, segment.model].filter(Boolean).join(", "))],
    ["Binding", or(segment.binding)], ended && ["Exit code", or(segment.exitCode)], ...usageFacts(segment),
  ] : [];
  return [
    segment.status === "lost" && h("p", "runplan died during this attempt, so its reply is lost. The transcript ends there."),
    segment.note && h("p.cause", segment.failureClass && [badge(segmentStatus(segment), result(segment)), " "], plain(segment.note)),
    facts([["Started", date(segment.startedAt)], ended && ["Took", or(segment.durationMs, duration)], ...agent, context && ["Context window", context]]),
    toolCatalogue(segment),
  ];
}

// One run. The server sends each task's card when it changes; nothing is folded or decided here.

import { approvalCards } from "./approvals.js";
import { NoteForm, StopButton } from "./controls.js";
import { badge, date, duration, facts, h, link, or, put, steps, table } from "./dom.js";
import { Drawer } from "./drawer.js";
import { Lanes } from "./lanes.js";
import { listen } from "./live.js";
import { USAGE, decisions, failure, idleTimer, segmentLink, statusBadge, tickIdleTimers, usageFacts } from "./parts.js";

const PAGE = 25;
const TICK_MS = 500;
const PROCESS_ORDER = ["stalled", "running", "lost", "exited"];

export function showRun(main, runId, onTrouble) {
  const base = `/runs/${encodeURIComponent(runId)}`, tasks = new Map(), limits = {};
  const lanes = new Lanes(), drawer = new Drawer(base, tasks);
  const names = ["head", "approvals", "blocked", "totals", "down", "processes", "decisions", "usage", "notes"];
  const at = Object.fromEntries(names.map((id) => [id, h("section", { id })]));
  const stopButton = new StopButton(base), noteForm = new NoteForm(runId);
  let run;
  let trouble = null; // Why the page is not live.
  let now = Date.now(); // It stands still while the page is not live.

  // A long list shows its first rows, and more when asked.
  function paged(name, rows, build) {
    const limit = (limits[name] ??= PAGE), left = rows.length - limit;
    const onclick = () => { limits[name] *= 4; render(); };
    put(at[name], [rows.slice(0, limit), rows.length, trouble], ([some]) => [
      build(some), left > 0 && h("button", { onclick }, `Show more (${left} left)`),
    ]);
  }

  function render() {
    const all = [...tasks.values()], card = (title, body) => [h("h2", title), h("div.card", body)];
    const isLive = !trouble;
    document.title = `${isLive ? run.status : "not live"} · ${runId}`;
    main.classList.toggle("stale", !isLive);
    put(at.head, [run.status, run.summary, run.next_actions, isLive], () => head(runId, run, isLive));
    stopButton.show(run, isLive);
    const starved = (task) => task.outcome.failureClass === "dependency-blocked";
    const blocked = all.filter((task) => task.outcome.status === "blocked").sort((a, b) => starved(a) - starved(b));
    paged("blocked", blocked.map(({ id, outcome, outputTail, segments }) => ({ id, outcome, outputTail, last: lastAttempt(segments) })), (some) => some.map(blockedCard));
    put(at.totals, totals(all), (sums) => facts([["Started", date(run.startedAt)], fixLoop(sums), ...usageFacts(sums.usage)]));
    const place = (process) => PROCESS_ORDER.indexOf(process.state);
    const processes = all.flatMap((task) => task.processes).sort((a, b) => place(a) - place(b));
    paged("processes", processes, (some) => some.length > 0 && card("Processes", processTable(some, isLive)));
    put(at.down, run.downMs, (ms) => ms > 0 && h("p.quiet", `The times above leave out ${duration(ms)} in which no engine ran.`));
    const decided = all.flatMap((task) => task.decisions).sort((a, b) => b.seq - a.seq);
    paged("decisions", decided, (some) => card("Decisions, latest first", decisions(some)));
    const used = all.filter((task) => task.usage).map(({ id, usage }) => ({ id, usage }));
    paged("usage", used, (some) => some.length > 0 && card("Usage", usageTable(some)));
    put(at.notes, [run.capabilities.liveWindow, run.notes], () => run.capabilities.liveWindow && card("Notes", noteList(run.notes)));
    noteForm.show(run, isLive);
    tick();
  }

  function tick() {
    if (!trouble) now = Date.now();
    const began = Date.parse(run.startedAt);
    lanes.span(run.status === "running" && began > 0 ? Math.max(now - began - run.downMs, run.spanMs) : run.spanMs);
    tickIdleTimers(now);
    approvalCards(at.approvals, run, !trouble); // An offer can expire with no record to say so.
  }

  function onBoard(board) {
    if (!run) {
      main.replaceChildren(h("div.top", at.head, stopButton.element), stopButton.question, at.approvals, at.blocked,
        h("h2", "Tasks"), at.totals, lanes.element, at.down, at.processes, at.decisions, at.usage, at.notes, noteForm.element);
      setInterval(tick, TICK_MS);
    }
    run = board.run;
    for (const task of board.tasks) tasks.set(task.id, task);
    showTasks(board.tasks);
    main.dataset.seq = board.seq;
  }

  function showTasks(changed) {
    for (const task of changed) lanes.show(task, !trouble);
    drawer.refresh(trouble);
    render();
  }

  listen(() => `${base}/board`, onBoard, (latest) => {
    if (latest === trouble) return;
    trouble = latest;
    onTrouble(trouble);
    if (run) showTasks(tasks.values());
  });
}

function head(runId, run, isLive) {
  const next = run.status !== "running" && run.next_actions.length > 0 && steps(run.next_actions);
  return [h("h1", statusBadge(run.status, isLive), ` Run ${runId}`), h("p", run.summary), next];
}

const lastAttempt = (segments) => segments.findLast((one) => "seat" in one)?.attemptId;

function blockedCard(task) {
  const title = h("h3", link("task", task.id), " is blocked ", badge("blocked", task.outcome.failureClass ?? "class not recorded"));
  return h("article.card.bad", { "data-task": task.id, "data-key": task.id }, h("div.top", title, task.last && link("attempt", task.last, "What did the agent do?")), failure(task));
}

function totals(tasks) {
  const sum = (values) => (values.some((value) => value != null) ? values.reduce((a, b) => a + (b ?? 0), 0) : null);
  const usage = Object.fromEntries(USAGE.map(([, key]) => [key, sum(tasks.map((task) => task.usage?.[key]))]));
  return { usage, ...Object.fromEntries(["workMs", "fixMs", "rungs"].map((key) => [key, sum(tasks.map((task) => task[key]))])) };
}

function fixLoop({ workMs, fixMs, rungs }) {
  const share = () => `${Math.round((100 * fixMs) / workMs)}% of ${duration(workMs)}, ${rungs} rung${rungs === 1 ? "" : "s"}`;
  return ["In the fix loop", h("span", { id: "fix-share" }, or(workMs || null, share))];
}

function processTable(processes, isLive) {
  const name = (one) => (one.attemptId ? segmentLink(null, { seat: null, ...one }, `attempt ${one.attemptId.split(".").pop()}`) : or(null));
  const rows = processes.map((one) => [link("task", one.taskId), name(one), or(one.pid), statusBadge(one.state, isLive), idleTimer(one)]);
  return table(["Task", "Agent", "Pid", "State", "Idle"], rows, processes.map((one) => one.attemptId));
}

function usageTable(tasks) {
  const rows = tasks.map(({ id, usage }) => [link("task", id), ...usageFacts(usage).map(([, value]) => value)]);
  return table(["Task", ...USAGE.map(([name]) => name)], rows, tasks.map((task) => task.id));
}

function noteList(notes) {
  const item = (note) => h("li", { "data-key": note.seq }, h("b", note.author), note.about && ` on ${note.about}`, `: ${note.text} `, h("span.quiet", date(note.ts)));
  return notes.length ? h("ul", notes.map(item)) : h("p.gap", "Nobody has pinned a note.");
}

// One run. The server sends each task's card when it changes; nothing is folded or decided here.

import { approvalCards } from "./approvals.js";
import { NoteForm, StopButton } from "./controls.js";
import { badge, command, date, duration, facts, h, link, or, put, steps, table, withLocalTimes } from "./dom.js";
import { Drawer } from "./drawer.js";
import { Lanes } from "./lanes.js";
import { listen } from "./live.js";
import { TOKENS, decisions, failure, idleTimer, lastAttempt, runBadges, segmentLink, sentence, statusBadge, taskStatus, tickIdleTimers, usageFacts } from "./parts.js";

const PAGE = 25;
const TICK_MS = 500;
const PROCESS_ORDER = ["stalled", "running", "lost", "exited"];

export function showRun(main, runId, onTrouble) {
  const base = `/runs/${encodeURIComponent(runId)}`, tasks = new Map(), limits = {};
  const lanes = new Lanes(), drawer = new Drawer(base, tasks);
  const names = ["head", "warning", "approvals", "blocked", "totals", "down", "processes", "decisions", "usage", "notes"];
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
    document.title = `${isLive ? run.state : "not live"} · ${runId}`;
    main.classList.toggle("stale", !isLive);
    put(at.head, [run.state, run.progress, run.waitingTasks, run.warning, run.next_actions, isLive], () => head(runId, run, isLive));
    put(at.warning, [run.warning, run.next_actions], () => run.warning && warningCard(run));
    stopButton.show(run, isLive);
    const starved = (task) => task.outcome.failureClass === "dependency-blocked";
    const blocked = all.filter((task) => task.outcome.status === "blocked").sort((a, b) => starved(a) - starved(b));
    paged("blocked", blocked, (some) => some.map(blockedCard));
    put(at.totals, { ...totals(all), cost: run.cost }, (sums) => facts([["Started", date(run.startedAt)], fixLoop(sums), ...usageFacts(sums)]));
    const place = (process) => PROCESS_ORDER.indexOf(process.state);
    const processes = all.flatMap((task) => task.processes).sort((a, b) => place(a) - place(b));
    paged("processes", processes, (some) => some.length > 0 && card("Processes", processTable(some, isLive)));
    put(at.down, run.downMs, (ms) => ms > 0 && h("p.quiet", `The times above leave out ${duration(ms)} in which no runplan process ran.`));
    const decided = all.flatMap((task) => task.decisions).sort((a, b) => b.seq - a.seq);
    paged("decisions", decided, (some) => card("Decisions, latest first", decisions(some)));
    const used = all.filter((task) => task.usage).map(({ id, usage, cost }) => ({ id, usage, cost }));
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
      main.replaceChildren(h("div.top", at.head, stopButton.element), stopButton.question, at.warning, at.approvals, at.blocked,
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

  listen(() => `${base}/board`, onBoard, (latest, error) => {
    if (latest === trouble) return;
    trouble = latest;
    onTrouble(trouble, error, Boolean(run));
    if (run) showTasks(tasks.values());
  });
}

function head(runId, run, isLive) {
  const next = run.status !== "running" && !run.warning && run.next_actions.length > 0 && steps(run.next_actions);
  const noneLeft = run.hasDied && !run.warning && h("p.quiet", "No agent of this run is found at work on this machine.");
  return [h("h1", runBadges(run, isLive), ` Run ${runId}`), h("p", withLocalTimes(run.progress)), noneLeft, next];
}

// The steps are a choice: each of them ends the agents.
function warningCard(run) {
  const choices = run.next_actions.map((one) => [h("h4", one.description), command(one.command)]);
  return h("div.card.bad", { role: "alert" }, h("h3", sentence(run.warning)), choices);
}

function blockedCard(task) {
  const why = badge(taskStatus(task), task.outcome.failureClass ?? "class not recorded"), attemptId = lastAttempt(task)?.attemptId;
  const title = h("h3", link("task", task.id), task.wasStopped ? " was stopped " : " is blocked ", why);
  const top = h("div.top", title, attemptId && link("attempt", attemptId, "What did the agent do?"));
  return h(task.wasStopped ? "article.card" : "article.card.bad", { "data-task": task.id, "data-key": task.id }, top, failure(task));
}

function totals(tasks) {
  const sum = (values) => (values.some((value) => value != null) ? values.reduce((a, b) => a + (b ?? 0), 0) : null);
  const usage = Object.fromEntries(TOKENS.map(([, key]) => [key, sum(tasks.map((task) => task.usage?.[key]))]));
  return { usage, ...Object.fromEntries(["workMs", "fixMs", "retries"].map((key) => [key, sum(tasks.map((task) => task[key]))])) };
}

function fixLoop({ workMs, fixMs, retries }) {
  const share = () => `${Math.round((100 * fixMs) / workMs)}% of ${duration(workMs)}, ${retries} ${retries === 1 ? "retry" : "retries"}`;
  return ["In the fix loop", h("span", { id: "fix-share" }, or(workMs || null, share))];
}

function processTable(processes, isLive) {
  const name = (one) => (one.attemptId ? segmentLink(null, { seat: null, ...one }, `attempt ${one.attemptId.split(".").pop()}`) : or(null));
  const rows = processes.map((one) => [link("task", one.taskId), name(one), or(one.pid), statusBadge(one.state, isLive), idleTimer(one)]);
  return table(["Task", "Agent", "Pid", "State", "Idle"], rows, processes.map((one) => one.attemptId));
}

function usageTable(tasks) {
  const rows = tasks.map((task) => [link("task", task.id), ...usageFacts(task).map(([, value]) => value)]);
  return table(["Task", ...usageFacts({}).map(([name]) => name)], rows, tasks.map((task) => task.id));
}

function noteList(notes) {
  const item = (note) => h("li", { "data-key": note.seq }, h("b", note.author), note.about && ` on ${note.about}`, `: ${note.text} `, h("span.quiet", date(note.ts)));
  return notes.length ? h("ul", notes.map(item)) : h("p.gap", "Nobody has pinned a note.");
}

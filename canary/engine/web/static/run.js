// One run. The server sends each task's card when it changes; nothing is folded or decided here.

import { ask, badge, date, dollars, duration, facts, h, link, or, put, steps, table } from "./dom.js";
import { Drawer } from "./drawer.js";
import { Lanes } from "./lanes.js";
import { listen } from "./live.js";
import { USAGE, decisions, failure, idleTimer, segmentLink, tickIdleTimers, usageFacts } from "./parts.js";

const PAGE = 25;

export function showRun(main, runId, onTrouble) {
  const base = `/runs/${encodeURIComponent(runId)}`, tasks = new Map(), limits = {};
  const lanes = new Lanes(), drawer = new Drawer(base, tasks);
  const names = ["head", "control", "approvals", "blocked", "totals", "processes", "decisions", "usage", "notes"];
  const at = Object.fromEntries(names.map((id) => [id, h("section", { id })]));
  const noteForm = formForNotes(runId);
  let run;

  // A long list shows its first rows, and more when asked.
  function paged(name, rows, build) {
    const limit = (limits[name] ??= PAGE), left = rows.length - limit;
    const onclick = () => { limits[name] *= 4; render(); };
    put(at[name], [rows.slice(0, limit), rows.length], ([some]) => [
      build(some), left > 0 && h("button", { onclick }, `Show more (${left} left)`),
    ]);
  }

  function render() {
    const all = [...tasks.values()], card = (title, body) => [h("h2", title), h("div.card", body)];
    document.title = `${run.status} · ${runId}`;
    put(at.head, [run.status, run.summary, run.next_actions], () => head(runId, run));
    put(at.control, [run.capabilities.control, run.status], () => control(base, run));
    put(at.approvals, run.approvals, (open) => open.map((one) => approval(one, run)));
    const starved = (task) => task.outcome.failureClass === "dependency-blocked";
    const blocked = all.filter((task) => task.outcome.status === "blocked").sort((a, b) => starved(a) - starved(b));
    paged("blocked", blocked.map(({ id, outcome, outputTail, segments }) => ({ id, outcome, outputTail, last: lastAttempt(segments) })), (some) => some.map(blockedCard));
    put(at.totals, totals(all), (sums) => facts([["Started", date(run.startedAt)], fixLoop(sums), ...usageFacts(sums.usage)]));
    const isOver = (process) => process.state === "exited";
    const processes = all.flatMap((task) => task.processes).sort((a, b) => isOver(a) - isOver(b));
    paged("processes", processes, (some) => some.length > 0 && card("Processes", processTable(some)));
    const decided = all.flatMap((task) => task.decisions).sort((a, b) => b.seq - a.seq);
    paged("decisions", decided, (some) => card("Decisions, latest first", decisions(some)));
    const used = all.filter((task) => task.usage).map(({ id, usage }) => ({ id, usage }));
    paged("usage", used, (some) => some.length > 0 && card("Usage", usageTable(some)));
    put(at.notes, [run.capabilities.liveWindow, run.notes], () => run.capabilities.liveWindow && card("Notes", noteList(run.notes)));
    noteForm.hidden = !(run.capabilities.liveWindow && run.status === "running");
    tick();
  }

  function tick() {
    const began = Date.parse(run.startedAt);
    lanes.span(run.status === "running" && began > 0 ? Math.max(Date.now() - began, run.spanMs) : run.spanMs);
    tickIdleTimers();
  }

  listen(`${base}/board`, (board) => {
    if (!run) {
      main.replaceChildren(h("div.top", at.head, at.control), at.approvals, at.blocked, h("h2", "Tasks"), at.totals,
        lanes.element, at.processes, at.decisions, at.usage, at.notes, noteForm);
      setInterval(() => run.status === "running" && tick(), 500);
    }
    run = board.run;
    for (const task of board.tasks) {
      tasks.set(task.id, task);
      lanes.show(task);
    }
    drawer.refresh();
    render();
    main.dataset.seq = board.seq;
  }, onTrouble);
}

function head(runId, run) {
  const next = run.status !== "running" && run.next_actions.length > 0 && steps(run.next_actions);
  return [h("h1", badge(run.status), ` Run ${runId}`), h("p", run.summary), next];
}

function control(base, run) {
  if (!run.capabilities.control) return h("p.quiet", `It cannot be stopped from here: ${run.status === "running" ? "its engine takes no requests" : "it is not running"}.`);
  const said = h("span", { role: "alert" }), button = h("button.danger", { type: "button" }, "Stop the run");
  button.onclick = () => {
    button.textContent = "Really stop all its agents?";
    button.onclick = () => ask(`${base}/stop`, { method: "POST" }).then(
      () => Object.assign(button, { disabled: true, textContent: "Stopping" }),
      (error) => said.replaceChildren(` ${error.message}`),
    );
  };
  return [button, said];
}

function approval(one, run) {
  const title = one.amountUsd === null ? "needs a decision" : `asks for ${dollars(one.amountUsd)} more`;
  const how = run.status === "running" ? "To approve it, in a terminal:" : "To approve it, resume the run, then:";
  return h("div.card.warn", h("h3", badge("waiting"), " ", link("task", one.taskId), ` ${title}`), h("p", one.question), h("h4", how), h("pre.command", one.command));
}

const lastAttempt = (segments) => segments.findLast((one) => "seat" in one)?.attemptId;

function blockedCard(task) {
  const title = h("h3", link("task", task.id), " is blocked ", badge("blocked", task.outcome.failureClass ?? "class not recorded"));
  return h("article.card.bad", { "data-task": task.id }, h("div.top", title, task.last && link("attempt", task.last, "What did the agent do?")), failure(task));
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

function processTable(processes) {
  const name = (one) => (one.attemptId ? segmentLink(null, { seat: null, ...one }, `attempt ${one.attemptId.split(".").pop()}`) : or(null));
  const rows = processes.map((one) => [link("task", one.taskId), name(one), or(one.pid), badge(one.state), idleTimer(one)]);
  return table(["Task", "Agent", "Pid", "State", "Idle"], rows);
}

function usageTable(tasks) {
  const rows = tasks.map(({ id, usage }) => [link("task", id), ...usageFacts(usage).map(([, value]) => value)]);
  return table(["Task", ...USAGE.map(([name]) => name)], rows);
}

function noteList(notes) {
  const item = (note) => h("li", h("b", note.author), note.about && ` on ${note.about}`, `: ${note.text} `, h("span.quiet", date(note.ts)));
  return notes.length ? h("ul", notes.map(item)) : h("p.gap", "Nobody has pinned a note.");
}

function formForNotes(runId) {
  const input = h("input", { "aria-label": "Note", placeholder: "A note for other viewers", required: "" });
  const said = h("span", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    ask(`/live/${encodeURIComponent(runId)}/annotate`, { method: "POST", body: JSON.stringify({ text: input.value }) }).then(
      () => (input.value = said.textContent = ""),
      (error) => (said.textContent = error.message),
    );
  };
  return h("form", { onsubmit }, input, h("button", "Pin"), said);
}

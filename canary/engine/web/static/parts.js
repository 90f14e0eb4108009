// What the board and the drawer both show of a task.

import { badge, count, dollars, duration, gap, h, link, or, plain, steps, table } from "./dom.js";

export function segmentLink(task, segment, text) {
  const isAttempt = "seat" in segment && segment.attemptId;
  return isAttempt ? link("attempt", segment.attemptId, text) : link("segment", `${task.id}/${task.segments.indexOf(segment)}`, text);
}

// Without the server, nobody can say that something is still going on.
export function statusBadge(status, isLive, text = status) {
  const isGoingOn = ["running", "stalled", "waiting"].includes(status);
  return isGoingOn && !isLive ? badge("unknown", `last seen: ${text}`) : badge(status, text);
}

export const taskStatus = (task) => (task.waits || task.outcome.waitsFor ? "waiting" : task.outcome.status);
export const waitsFor = (outcome) => outcome.waitsFor && h("p.waits", h("b", "Waits for: "), plain(outcome.waitsFor));

export const label = (segment) => (segment.phase ?? "attempt") + (segment.rung ? `, fix ${segment.rung}` : "");

export const result = (segment) => (segment.status === "failed" && segment.failureClass) || segment.status;

export function failure(task) {
  const { outcome } = task;
  const tail = task.outputTail ?? (outcome.logTail && (outcome.logTailCut ? "…" : "") + outcome.logTail);
  const did = [h("h4", "How its log ends"), tail ? h("pre.tail", plain(tail)) : h("p", gap())];
  if (outcome.logPath) did.push(h("p.quiet", h("code", outcome.logPath)));
  const next = outcome.next_actions.length > 0 && h("div", h("h4", "What to do next"), steps(outcome.next_actions));
  const ran = outcome.failureClass !== "dependency-blocked";
  return [h("p.cause", or(outcome.cause, plain)), ran && h("div.halves", h("div", did), next)];
}

export function decisions(rows) {
  if (rows.length === 0) return h("p.gap", "No decisions are recorded.");
  const cells = (one) => [
    link("task", one.taskId), or(one.rung), or(one.inputs.failureClass),
    [or(one.action), one.differsFrom && ` to ${one.binding}`], or(one.why),
  ];
  return table(["Task", "Rung", "After", "It chose", "Why"], rows.map(cells), rows.map((one) => `${one.taskId} ${one.seq}`));
}

export const USAGE = [
  ["Tokens in", "inputTokens", count],
  ["Tokens out", "outputTokens", count],
  ["Cached", "cacheReadTokens", count],
  ["Cost", "costUsd", dollars],
];

export const usageFacts = (usage) => USAGE.map(([name, key, show]) => [name, or(usage?.[key], show)]);

export function contextBar({ contextTokens: used, contextWindow: size }) {
  if (!used || !size) return null;
  const meter = h("meter", { value: used, max: size, high: 0.8 * size, optimum: 0, "aria-label": "Context window" });
  return [meter, `${used < size / 100 ? "under 1" : Math.round((100 * used) / size)}%: ${count(used)} of ${count(size)}`];
}

export function idleTimer(process) {
  if (!["running", "stalled"].includes(process.state)) return "–";
  const since = Date.parse(process.lastActivity);
  return since > 0 ? h("span.idle", { "data-since": since }) : gap();
}

export function tickIdleTimers(now) {
  for (const timer of document.querySelectorAll(".idle")) timer.textContent = duration(now - timer.dataset.since);
}

export function checks(record) {
  const rows = (record.checks ?? []).map((check) => [
    badge(check.ok ? "passed" : "failed"), h("code", check.command), or(check.source), or(check.exitCode),
  ]);
  return [
    rows.length > 0 && table(["Result", "Command", "From", "Exit"], rows),
    record.violations?.length > 0 && [h("h4", "Violations"), h("ul", record.violations.map((one) => h("li", plain(one))))],
    record.lookedFor?.length > 0 && h("p", `It looked for: ${record.lookedFor.join(", ")}`),
    record.outputTail && [h("h4", record.outputTailCut ? "The end of its output" : "Its output"), h("pre", plain(record.outputTail))],
  ];
}

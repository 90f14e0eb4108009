// What the board and the drawer both show of a task.

import { badge, count, duration, gap, h, link, or, plain, steps, table, withLocalTimes } from "./dom.js";

export function segmentLink(task, segment, text) {
  const isAttempt = "seat" in segment && segment.attemptId;
  return isAttempt ? link("attempt", segment.attemptId, text) : link("segment", `${task.id}/${task.segments.indexOf(segment)}`, text);
}

// Without the server, nobody can say that something is still going on.
export function statusBadge(status, isLive, text = status) {
  const isGoingOn = ["running", "stalled", "waiting", "stopping"].includes(status);
  return isGoingOn && !isLive ? badge("unknown", `last seen: ${text}`) : badge(status, text);
}

// A run in which some tasks work and others wait for a person has a badge for each.
export function runBadges({ state, waitingTasks }, isLive) {
  const waiting = statusBadge("waiting", isLive, "waiting for approval");
  if (state === "waiting") return waiting;
  return [statusBadge(state ?? "unreadable", isLive), waitingTasks?.length > 0 && [" ", waiting]];
}

export function taskStatus(task) {
  if (task.wasStopped) return "stopped";
  return task.outcome.waitsFor ? "waiting" : task.outcome.status;
}

export const sentence = (words) => `${words[0].toUpperCase()}${words.slice(1)}.`;
export const lastAttempt = (task) => task.segments.findLast((one) => "seat" in one);
export const waitsFor = (outcome) => outcome.waitsFor && h("p.waits", h("b", "Waits for: "), withLocalTimes(plain(outcome.waitsFor)));

export const label = (segment) => (segment.phase ?? "attempt") + (segment.retry ? `, fix ${segment.retry}` : "");

// What a stop has cut short has not failed.
export const segmentStatus = (segment) => (segment.status === "failed" && segment.failureClass === "interrupted" ? "stopped" : segment.status);
export const result = (segment) => (segmentStatus(segment) === "failed" && segment.failureClass) || segmentStatus(segment);

export function failure(task) {
  const { outcome } = task;
  const cause = h("p.cause", or(outcome.cause, plain));
  if (outcome.failureClass === "dependency-blocked") return cause;
  const isReplyLost = outcome.failureClass === "interrupted" && !task.wasStopped && task.segments.at(-1)?.status === "lost";
  const next = outcome.next_actions.length > 0 && h("div", h("h4", "What to do next"), steps(outcome.next_actions));
  return [cause, isReplyLost && h("p", "The agent's reply is lost, and so is all that it has said since."), h("div.halves", logEnd(task), next)];
}

function logEnd({ outcome, outputTail }) {
  const tail = outputTail ?? (outcome.logTail && (outcome.logTailCut ? "…" : "") + outcome.logTail);
  // What failed between two steps has no log of its own. With no cause either, it is the journal that has too little.
  if (!tail && !outcome.logPath && outcome.cause) return null;
  const none = tail === "" ? h("p.gap", "The log is empty.") : h("p", gap());
  return h("div", h("h4", "How its log ends"), tail ? h("pre.tail", plain(tail)) : none, outcome.logPath && h("p.quiet", h("code", outcome.logPath)));
}

export function decisions(rows) {
  if (rows.length === 0) return h("p.gap", "No decisions are recorded.");
  const cells = (one) => [
    link("task", one.taskId), one.retry ?? "–", or(one.inputs.failureClass),
    [or(one.action), one.differsFrom && ` to ${one.binding}`], or(one.why),
  ];
  return table(["Task", "Retry", "After", "It chose", "Why"], rows.map(cells), rows.map((one) => `${one.taskId} ${one.seq}`));
}

export const TOKENS = [
  ["Tokens in", "inputTokens"],
  ["Tokens out", "outputTokens"],
  ["Cached", "cacheReadTokens"],
];

// A cost comes as words, the same that the terminal prints, so that no sum is rounded in two ways.
export const usageFacts = ({ usage, cost }) => [...TOKENS.map(([name, key]) => [name, or(usage?.[key], count)]), ["Cost", or(cost)]];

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

// Chooses the page by its path, and keeps the theme.

import { badge, command, h, or, put, table } from "./dom.js";
import { listen } from "./live.js";
import { statusBadge } from "./parts.js";
import { showRun } from "./run.js";

const root = document.documentElement, main = document.querySelector("main");

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.getElementById("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
};

function onTrouble(trouble) {
  put(document.getElementById("link"), trouble, () => trouble && [badge("lost", "not live"), ` ${trouble}; trying again`]);
}

function runList({ runs, isLive }) {
  const rows = runs.map((run) => [
    h("a", { href: `/plans/${encodeURIComponent(run.runId)}` }, run.runId),
    statusBadge(run.status ?? "unreadable", isLive),
    or(run.summary),
  ]);
  const none = ["There is no run here yet. Start one, and it will appear:", command("runplan run plan.jsonl")];
  return [h("h1", "Runs"), h("div.card", runs.length ? table(["Run", "Status", "Tasks"], rows, runs.map((run) => run.runId)) : none)];
}

function showRunList() {
  let runs;
  const show = (isLive) => runs && put(main, { runs, isLive }, runList);
  listen(() => "/stream", (latest) => {
    runs = latest;
    show(true);
  }, (trouble) => {
    onTrouble(trouble);
    show(!trouble);
  });
}

const runId = decodeURIComponent(location.pathname.split("/")[2] ?? "");
if (runId) showRun(main, runId, onTrouble);
else showRunList();

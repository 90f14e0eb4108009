// Chooses the page by its path, and keeps the theme.

import { badge, h, or, put, table } from "./dom.js";
import { listen } from "./live.js";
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

function runList(runs) {
  const rows = runs.map((run) => [
    h("a", { href: `/plans/${encodeURIComponent(run.runId)}` }, run.runId),
    badge(run.status ?? "unreadable"),
    or(run.summary),
  ]);
  const none = ["There is no run here yet. Start one, and it will appear:", h("pre.command", "runplan run plan.jsonl")];
  return [h("h1", "Runs"), h("div.card", runs.length ? table(["Run", "Status", "Tasks"], rows) : none)];
}

const runId = decodeURIComponent(location.pathname.split("/")[2] ?? "");
if (runId) showRun(main, runId, onTrouble);
else listen("/stream", (runs) => put(main, runs, runList), onTrouble);

// Chooses the page by its path, and keeps the theme.

import { badge, command, decoded, h, or, put, steps, table, withLocalTimes } from "./dom.js";
import { listen } from "./live.js";
import { runBadges, sentence } from "./parts.js";
import { showRun } from "./run.js";

const root = document.documentElement, main = document.querySelector("main");

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.getElementById("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
};

// A page that has shown something keeps it, under a warning. One that has not says why, in place of "Loading…".
function onTrouble(trouble, error, hasShown) {
  const warning = hasShown ? trouble : null;
  put(document.getElementById("link"), warning, () => warning && [badge("lost", "not live"), ` ${warning}; trying again`]);
  if (hasShown || !trouble) return;
  const isUnknownRun = error?.status === 404;
  document.title = isUnknownRun ? "No such run" : "not live";
  put(main, [trouble, isUnknownRun], () => (isUnknownRun ? noSuchRun() : cannotShow(trouble, error?.actions)));
}

function noSuchRun() {
  const why = h("p", "There is no run ", h("code", runId), " in the folder that this server shows.");
  return [h("h1", "No such run"), h("div.card", why, h("p", h("a", { href: "/plans" }, "See the runs that there are")))];
}

function cannotShow(trouble, actions = []) {
  const title = runId ? `Run ${runId} cannot be shown` : "The runs cannot be shown";
  return [h("h1", title), h("div.card.warn", h("p", trouble), actions.length > 0 && steps(actions), h("p.quiet", "This page keeps trying."))];
}

function runList({ runs, isLive }) {
  const rows = runs.map((run) => [
    h("a", { href: `/plans/${encodeURIComponent(run.runId)}` }, run.runId),
    runBadges(run, isLive),
    [
      or(run.progress ?? run.summary, withLocalTimes),
      run.waitingTasks?.length > 0 && h("p.waits", `Waits for an approval: ${run.waitingTasks.join(", ")}`),
      run.warning && h("p.waits", sentence(run.warning)),
    ],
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
  }, (trouble, error) => {
    onTrouble(trouble, error, Boolean(runs));
    show(!trouble);
  });
}

const runId = decoded(location.pathname.replace(/^\/plans\/*|\/+$/g, ""));
if (runId) showRun(main, runId, onTrouble);
else showRunList();

// What waits for a person. A card gives the command that approves it only while that command can work.

import { badge, command, dollars, facts, h, link, or, put } from "./dom.js";

export function approvalCards(element, run, isLive) {
  const offers = run.approvals.map((offer) => ({ ...offer, state: stateOf(offer, run, isLive) }));
  put(element, [offers, run.status, run.spentUsd, run.resume], () => offers.map((offer) => card(offer, run)));
}

function stateOf(offer, run, isLive) {
  if (Date.parse(offer.expiresAt) <= Date.now()) return "expired";
  if (!isLive) return "unknown";
  if (run.status !== "running") return "stopped";
  return run.isStopping ? "stopping" : "open";
}

function card(offer, run) {
  const isAboutMoney = offer.amountUsd !== null;
  const title = isAboutMoney ? `asks for ${dollars(offer.amountUsd)} more` : "needs a decision";
  const spend = [["This task has spent", or(offer.taskSpentUsd, dollars)], ["The run has spent", or(run.spentUsd, dollars)]];
  return h("div.card.warn", { "data-key": offer.id },
    h("h3", badge(offer.state === "expired" ? "expired" : "waiting"), " ", link("task", offer.taskId), ` ${title}`),
    h("p", offer.question),
    (isAboutMoney || run.spentUsd !== null) && facts(spend),
    h("div", { "data-key": offer.state }, nextStep(offer, run)));
}

function nextStep(offer, run) {
  const resume = run.status !== "running" && run.resume && command(run.resume.command);
  switch (offer.state) {
    case "open":
      return [h("h4", "To approve it, in a terminal:"), command(offer.command)];
    case "expired":
      return [h("p", "This offer has expired, and can no longer be approved.", resume && " To go on without it, resume the run:"), resume];
    case "stopped":
      return [h("p", "The run is not running, so it can take no answer.", resume && " Resume it, and it will ask again:"), resume];
    case "stopping":
      return h("p", "The run is stopping. It will ask again when it is resumed.");
    default:
      return h("p", "This page is not live, so it cannot tell whether this still waits for an answer.");
  }
}

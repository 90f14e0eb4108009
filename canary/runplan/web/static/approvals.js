// What waits for a person. A card gives the command that approves it only while that command can work.

import { badge, command, date, facts, h, link, or, put } from "./dom.js";

export function approvalCards(element, run, isLive) {
  const offers = run.approvals.map((offer) => ({ ...offer, state: stateOf(offer, run, isLive) }));
  put(element, [offers, run.status, run.cost, run.resume], () => offers.map((offer) => card(offer, run)));
}

function stateOf(offer, run, isLive) {
  if (offer.closedBecause) return offer.hasExpired ? "expired" : "closed";
  if (Date.parse(offer.expiresAt) <= Date.now()) return "expired";
  if (!isLive) return "unknown";
  if (run.status !== "running") return "stopped";
  return run.state === "stopping" ? "stopping" : "open";
}

function card(offer, run) {
  const isOver = ["expired", "closed"].includes(offer.state);
  const word = isOver ? offer.state : offer.state === "open" ? "waiting" : "unanswered";
  const spend = [["This task has spent", or(offer.taskCost)], ["The run has spent", or(run.cost)]];
  return h("div.card.warn", { "data-key": offer.id },
    h("h3", badge(word), " ", link("task", offer.taskId), ` ${wish(offer, isOver)}`),
    !offer.isAboutMoney && h("p", offer.question),
    offer.expiresAt && !isOver && h("p", "The offer ends ", date(offer.expiresAt), "."),
    (offer.isAboutMoney || run.cost !== null) && facts(spend),
    h("div", { "data-key": offer.state }, nextStep(offer, run)));
}

function wish(offer, isOver) {
  if (!offer.isAboutMoney) return isOver ? "needed a decision" : "needs a decision";
  return `${isOver ? "asked" : "asks"} for ${offer.amount ? `${offer.amount} more` : "more money"}`;
}

function nextStep(offer, run) {
  // Once runplan has closed it, a plain resume changes nothing. The card of the blocked task has the steps.
  const resume = run.status !== "running" && !offer.closedBecause && run.resume && command(run.resume.command);
  switch (offer.state) {
    case "open":
      return [h("h4", "To approve it, in a terminal:"), command(offer.command)];
    case "expired":
      return [
        h("p", "This offer has expired, and can no longer be approved. It ended ", date(offer.expiresAt), "."),
        resume && [h("p", "To go on without it, resume the run:"), resume],
      ];
    case "closed":
      return h("p", `This cannot be approved: ${offer.closedBecause}.`);
    case "stopped":
      return [h("p", "The run has no runplan process, so it can take no answer.", resume && " Resume it, and it will ask again:"), resume];
    case "stopping":
      return h("p", "The run is stopping. It will ask again when it is resumed.");
    default:
      return h("p", "This page is not live, so it cannot tell whether this still waits for an answer.");
  }
}

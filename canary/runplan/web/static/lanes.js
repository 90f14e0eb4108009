// The waterfall: a lane for each task, on one axis. Bars are placed in CSS, so time moves by one variable.

import { duration, gap, h, link, put, sign } from "./dom.js";
import { label, result, segmentLink, segmentStatus, statusBadge, taskStatus, waitsFor } from "./parts.js";

export class Lanes {
  #lanes = new Map();
  #axis = h("div.axis");
  #unseen = new Map();
  // A long run has thousands of bars. A lane gets its own when it comes near the screen.
  #observer = new IntersectionObserver((entries) => entries.forEach((entry) => this.#seen(entry)), { rootMargin: "800px" });
  element = h("div.card", { id: "lanes" }, h("div.lane", h("span"), this.#axis));

  show(task, isLive) {
    if (!this.#lanes.has(task.id)) {
      const lane = h("div.lane", { "data-task": task.id }, h("div.name", { title: task.id }), h("div.track"), h("div.untimed"), h("div.reason"));
      this.#lanes.set(task.id, this.element.appendChild(lane));
      if (this.#lanes.size > 40) {
        this.#unseen.set(lane, task);
        this.#observer.observe(lane);
      }
    }
    const lane = this.#lanes.get(task.id), word = taskStatus(task);
    const text = word === "running" ? task.stage : word;
    put(lane.firstChild, [word, text, isLive], () => [link("task", task.id), statusBadge(word, isLive, text)]);
    put(lane.lastChild, task.outcome.waitsFor ?? null, () => waitsFor(task.outcome));
    if (this.#unseen.has(lane)) this.#unseen.set(lane, task);
    else fill(lane, task);
  }

  span(ms) {
    this.element.style.setProperty("--span", Math.max(ms ?? 1, 1));
    put(this.#axis, ms, () => (ms === null ? ["Times: ", gap()] : [0, ms / 2, ms].map((at) => h("span", duration(at)))));
  }

  #seen({ target, isIntersecting }) {
    if (!isIntersecting || !this.#unseen.has(target)) return;
    fill(target, this.#unseen.get(target));
    this.#unseen.delete(target);
    this.#observer.unobserve(target);
  }
}

function fill(lane, task) {
  const [, track, rest] = lane.children;
  put(track, task.segments, (all) => all.filter((one) => one.t0 !== null).map((one) => bar(task, one)));
  put(rest, task.segments.filter((one) => one.t0 === null), (untimed) => untimed.length > 0 && [
    untimed.map((one) => segmentLink(task, one, `${sign(segmentStatus(one))} ${label(one)}`)), "start ", gap(),
  ]);
}

function bar(task, segment) {
  const element = segmentLink(task, segment, `${sign(segmentStatus(segment))} ${label(segment)}`);
  element.className = `bar ${segmentStatus(segment)}`;
  element.title = [label(segment), result(segment), segment.durationMs && duration(segment.durationMs)].filter(Boolean).join(" · ");
  element.tabIndex = -1; // The task's own link leads to them all.
  element.style.setProperty("--t0", segment.activeT0);
  if (segment.status !== "running") element.style.setProperty("--ms", segment.durationMs ?? 0);
  return element;
}

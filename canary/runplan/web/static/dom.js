// Builds elements and words. Every string becomes a text node, so nothing that an agent wrote is ever parsed.

import { patch } from "./patch.js";

export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const part of parts.flat(Infinity)) {
    if (part === null || part === undefined || part === false) continue;
    if (typeof part !== "object" || part instanceof Node) element.append(part);
    else for (const [name, value] of Object.entries(part)) {
      if (name.startsWith("on")) element[name] = value;
      else element.setAttribute(name, value);
    }
  }
  return element;
}

const shown = new WeakMap();

// Shows `build(data)` in an element. Nothing is built while the data stays the same.
export function put(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  keepingFocus(element, () => patch(element, h("div", build(data))));
}

// If a change inside `element` takes away what has the focus, `element` gets it, and the keyboard goes on from there.
export function keepingFocus(element, change) {
  const focused = document.activeElement, wasInside = element.contains(focused);
  change();
  if (!wasInside || (focused === document.activeElement && focused.checkVisibility())) return;
  if (focused.isConnected && focused.checkVisibility()) return focused.focus({ preventScroll: true }); // It was moved.
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

export const gap = () => h("span.gap", "not recorded");
export const or = (value, show = String) => (value === null || value === undefined ? gap() : show(value));

const LOOKS = {
  good: ["✓", "success", "done", "passed"],
  bad: ["✕", "failed", "blocked"],
  warn: ["!", "partial", "stalled", "lost", "waiting", "expired", "unreadable"],
  busy: ["▶", "running"],
  plain: ["■", "stopping", "stopped"],
};

export const sign = (status) => Object.values(LOOKS).find((words) => words.includes(status))?.[0] ?? "·";

export function badge(status, text = status) {
  const look = Object.keys(LOOKS).find((name) => LOOKS[name].includes(status)) ?? "plain";
  return h(`span.badge.${look}`, `${sign(status)} ${text}`);
}

export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}\u00a0ms`;
  if (ms < 59950) return `${(ms / 1000).toFixed(1)}\u00a0s`;
  const seconds = Math.round(ms / 1000), minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}\u00a0min ${seconds % 60}\u00a0s` : `${Math.floor(minutes / 60)}\u00a0h ${minutes % 60}\u00a0min`;
}

const DATE = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});
const STAMP = /(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)/;

export const date = (stamp) => (Date.parse(stamp) > 0 ? h("time", { datetime: stamp }, DATE.format(Date.parse(stamp))) : gap());
// runplan's sentences give times in UTC, for the terminal. An agent's words and logs are never changed.
export const withLocalTimes = (sentence) => sentence.split(STAMP).map((part, index) => (index % 2 ? date(part) : part));
export const count = (number) => number.toLocaleString();
export const plain = (text) => text.replace(/\x1b\[[0-9;:]*m/g, "");
export const link = (kind, id, text = id) => h("a", { href: `#${kind}/${encodeURIComponent(id)}` }, text);
export const facts = (pairs) => h("dl.facts", pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

// With `keys`, a row stays the same element when others are put before it.
export function table(heads, rows, keys = []) {
  const cell = (content, column) => h("td", { "data-label": heads[column] }, content); // A phone shows no heads.
  const body = rows.map((cells, index) => h("tr", { "data-key": keys[index] ?? index }, cells.map(cell)));
  return h("div.scroll", h("table", h("thead", h("tr", heads.map((head) => h("th", head)))), h("tbody", body)));
}

// buttons.js makes the button work.
export const command = (text) => h("div.copyable", h("pre.command", text), h("button.copy", { type: "button", "aria-live": "polite" }, "Copy"));
export const steps = (actions) => h("ol", actions.map((one) => h("li", one.description, one.command && command(one.command))));

// A part of the address. One that was typed by hand may not be well encoded, and is then taken as it is.
export function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export async function ask(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error("runplan serve does not answer")));
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  throw Object.assign(new Error(body.error), { status: response.status, actions: body.next_actions });
}

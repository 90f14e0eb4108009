// Builds elements and words. Every string becomes a text node, so nothing that an agent wrote is ever parsed.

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

// Rebuilds an element only when its data has changed, so that focus and a selection in it survive other news.
export function put(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  element.replaceChildren(...h("div", build(data)).childNodes);
}

export const gap = () => h("span.gap", "not recorded");
export const or = (value, show = String) => (value === null || value === undefined ? gap() : show(value));

const LOOKS = {
  good: ["✓", "success", "done", "passed"],
  bad: ["✕", "failed", "blocked"],
  warn: ["!", "partial", "stalled", "lost", "waiting", "unreadable"],
  busy: ["▶", "running"],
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

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const date = (stamp) => (Date.parse(stamp) > 0 ? h("time", { datetime: stamp }, DATE.format(Date.parse(stamp))) : gap());
export const count = (number) => number.toLocaleString();
export const dollars = (usd) => `$${usd < 1 ? Number(usd.toPrecision(3)) : usd.toFixed(2)}`;
export const plain = (text) => text.replace(/\x1b\[[0-9;:]*m/g, "");
export const link = (kind, id, text = id) => h("a", { href: `#${kind}/${encodeURIComponent(id)}` }, text);
export const facts = (pairs) => h("dl.facts", pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

export function table(heads, rows) {
  const body = rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))));
  return h("div.scroll", h("table", h("thead", h("tr", heads.map((head) => h("th", head)))), h("tbody", body)));
}

export const steps = (actions) => h("ol", actions.map((one) => h("li", one.description, one.command && h("pre.command", one.command))));

export async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

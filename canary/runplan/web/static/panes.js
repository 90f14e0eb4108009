// What is under the drawer's tabs. A pane starts to fill an element, and returns how to stop.

import { ask, h, plain } from "./dom.js";
import { RETRY_MS, listen } from "./live.js";

const TEXT_CHARS_MAX = 400_000;
const SELECTED_CHARS_MAX = 10 * TEXT_CHARS_MAX; // A selection that was forgotten must not let a log fill the memory.
const NEAR_END_PX = 40;

export function textPane(text) {
  const cut = text.length > TEXT_CHARS_MAX ? `\n[cut: ${text.length - TEXT_CHARS_MAX} more characters]` : "";
  return h("pre", { id: "text", tabindex: 0 }, plain(text.slice(0, TEXT_CHARS_MAX)) + cut);
}

// What is fetched once. It is asked for again until the server gives it, or says that there is none.
export const fetched = (path, build) => (into) => {
  let timer, stopped = false;
  async function load() {
    try {
      into.replaceChildren(h("div", await build(await ask(path))));
    } catch (error) {
      into.replaceChildren(h("p.gap", error.message));
      if (error.status !== 404 && !stopped) timer = setTimeout(load, RETRY_MS);
    }
  }
  load();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
};

// A log as it grows. While the reader has selected a part of it, text is only added, and the pane does not scroll.
export const followLog = (path, query) => (into) => {
  const pre = textPane(""), said = h("p.quiet");
  let reached = {}, chars = 0;
  into.append(pre, said);

  function add(text) {
    pre.append(text);
    chars += text.length;
  }

  function startAgain(text) {
    pre.replaceChildren();
    chars = 0;
    add(text);
  }

  function onPiece({ name, fresh, cut, text, offset }) {
    const isAtEnd = pre.scrollHeight - pre.scrollTop - pre.clientHeight < NEAR_END_PX;
    const isSelected = hasSelection(pre), leftOut = `[the start of ${name} is left out]\n`;
    if (fresh && isSelected) add(cut ? `\n[a part of ${name} is left out]\n` : `\n[${name} starts here]\n`);
    else if (fresh) startAgain(cut ? leftOut : "");
    add(plain(text));
    if (chars > (isSelected ? SELECTED_CHARS_MAX : TEXT_CHARS_MAX)) startAgain(leftOut + pre.textContent.slice(-TEXT_CHARS_MAX / 2));
    if (isAtEnd && !isSelected) pre.scrollTop = pre.scrollHeight;
    reached = { name, offset };
  }

  const pathNow = () => `${path}?${new URLSearchParams({ ...query, ...reached })}`;
  return listen(pathNow, onPiece, (trouble) => (said.textContent = trouble ?? ""));
};

export function hasSelection(element) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(element, true);
}

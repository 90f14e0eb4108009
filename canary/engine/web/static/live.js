// A stream of server-sent messages. Each connection starts with the whole state, so a gap loses and repeats nothing.

import { ask } from "./dom.js";

const RETRY_MS = 500;

export function listen(path, onMessage, onTrouble) {
  let source, timer, closed = false;

  function drop() {
    clearTimeout(timer);
    source?.close();
  }

  function connect() {
    drop();
    // A browser has six connections for all its tabs, so one that is out of sight gives its own up.
    if (closed || document.hidden) return;
    source = new EventSource(path);
    source.onmessage = (event) => {
      onTrouble(null);
      onMessage(JSON.parse(event.data));
    };
    source.onerror = async () => {
      drop();
      const abort = new AbortController();
      const trouble = await ask(path, { signal: abort.signal }).then(() => null, (error) => error);
      abort.abort();
      if (trouble && !closed) onTrouble(trouble instanceof TypeError ? "runplan serve does not answer" : trouble.message);
      timer = setTimeout(connect, trouble ? RETRY_MS * 2 : RETRY_MS / 5);
    };
  }

  document.addEventListener("visibilitychange", connect);
  connect();
  return () => {
    closed = true;
    drop();
    document.removeEventListener("visibilitychange", connect);
  };
}

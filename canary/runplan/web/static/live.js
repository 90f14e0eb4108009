// A stream of server-sent messages. Each connection starts with all that the page lacks, so a gap loses nothing.

import { ask } from "./dom.js";

export const RETRY_MS = 1000;
const RECONNECT_MS = 100; // After a stream that merely ended.
const SILENCE_MS_MAX = 7000; // The server sends a sign of life every 2 s.

// `pathNow` gives the address for each connection. `onTrouble` gets why the stream is not live, or null when it is,
// and then the error, if a request has failed.
export function listen(pathNow, onMessage, onTrouble) {
  let source, retryTimer, silenceTimer, closed = false;

  function drop() {
    clearTimeout(retryTimer);
    source?.close();
  }

  // A server that is suspended, or a tunnel that has broken, leaves the connection open.
  function expectSignOfLife() {
    clearTimeout(silenceTimer);
    if (closed || document.hidden) return;
    silenceTimer = setTimeout(() => {
      onTrouble("the server has gone silent");
      if (source.readyState === EventSource.OPEN) connect();
    }, SILENCE_MS_MAX);
  }

  function heard() {
    expectSignOfLife();
    onTrouble(null);
  }

  // An EventSource does not say why it failed, so we ask again in a way that does.
  async function retry() {
    drop();
    const failed = source, abort = new AbortController();
    const error = await ask(pathNow(), { signal: abort.signal }).then(() => null, (why) => why);
    abort.abort();
    if (closed || source !== failed) return;
    if (error) {
      clearTimeout(silenceTimer);
      onTrouble(error.message, error);
    }
    retryTimer = setTimeout(connect, error ? RETRY_MS : RECONNECT_MS);
  }

  function connect() {
    drop();
    // A browser has six connections for all its tabs, so one that is out of sight gives its own up.
    if (closed || document.hidden) return;
    source = new EventSource(pathNow());
    source.addEventListener("alive", heard);
    source.onmessage = (event) => {
      heard();
      onMessage(JSON.parse(event.data));
    };
    source.onerror = retry;
  }

  function start() {
    connect();
    expectSignOfLife();
  }

  document.addEventListener("visibilitychange", start);
  start();
  return () => {
    closed = true;
    drop();
    clearTimeout(silenceTimer);
    document.removeEventListener("visibilitychange", start);
  };
}

"""The instrumentation contract, and snippets that keep it."""

from canary.probe.ingest import BATCH_MAX, BODY_BYTES_MAX, DATA_BYTES_MAX, MESSAGE_CHARS_MAX

URL_VARIABLE, EXECUTION_VARIABLE = "LOG_PROBE_URL", "LOG_PROBE_EXECUTION_ID"

EVENT = {
    "executionId": "Required. One that execution_create or execution_run has made.",
    "message": f"Required. Cut past {MESSAGE_CHARS_MAX} characters. Keep it fixed, and put values in data.",
    "data": f"Any JSON. Past {DATA_BYTES_MAX} bytes, its start is kept as a string.",
    "level": "debug, info (the default), warn or error.",
    "hypothesisId": "The hypothesis that this event tests.",
    "ts": "When it happened, in milliseconds since 1970. Default: when it arrives.",
    "source": "Where in the code, such as loop.sh:12. execution_compare lines events up by it.",
}
RULES = [
    f"POST one event, or a list of up to {BATCH_MAX}, as JSON of up to {BODY_BYTES_MAX >> 20} MiB.",
    "A list is stored whole or not at all.",
    f"execution_run sets {URL_VARIABLE} and {EXECUTION_VARIABLE}, also for a harness in an offline case.",
    "A call must never raise, print or wait long. probe_server_status shows the last one that was refused.",
    "Send no secret. Mark each call with `log-probe`, and remove them all when the cause is known.",
]

_SNIPPETS = {
    "python": """# log-probe: probe("cache key", {"key": key}, hypothesis="hyp_...", source="cart.py:88")
import concurrent.futures, contextlib, encodings.idna, json, os, time, urllib.request
_probe_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # Now: a fork must not meet an import.
_probe_pid, _probe_sender = os.getpid(), concurrent.futures.ThreadPoolExecutor(1)  # In order, and before the exit.
def probe(message, data=None, hypothesis=None, source=None):
    event = {"executionId": os.environ.get("LOG_PROBE_EXECUTION_ID", "<execution>"), "hypothesisId": hypothesis,
             "message": str(message).encode(errors="replace").decode(), "source": source, "ts": time.time() * 1000}
    try:
        body = json.dumps({**event, "data": data}, default=repr, allow_nan=False, ensure_ascii=False).encode()
    except Exception:
        body = json.dumps({**event, "data": ascii(data)}, default=repr).encode()
    def send():
        with contextlib.suppress(Exception):
            url = os.environ.get("LOG_PROBE_URL", "<url>") + "/ingest"
            _probe_opener.open(url, body, timeout=1).close()
    try:
        _probe_sender.submit(send) if os.getpid() == _probe_pid else send()  # A fork has no sender.
    except RuntimeError:  # The program is exiting.
        send()
""",
    "javascript": """// log-probe: probe("cache key", { key }, "hyp_...", "cart.js:88"). It needs Node.js 18.
let probeSent = Promise.resolve(); // In order. Await it before process.exit(), which would not wait.
function probe(message, data, hypothesisId, source) {
  try {
    const executionId = process.env.LOG_PROBE_EXECUTION_ID ?? "<execution>";
    const url = `${process.env.LOG_PROBE_URL ?? "<url>"}/ingest`;
    const event = { executionId, message: String(message), hypothesisId, source, ts: Date.now() };
    let body;
    try { body = JSON.stringify({ ...event, data }); } catch { body = JSON.stringify({ ...event, data: `${data}` }); }
    const send = () => fetch(url, { method: "POST", body, signal: AbortSignal.timeout(1000) }).then((r) => r.text());
    probeSent = probeSent.then(send).catch(() => {});
  } catch {}
}
""",
    "shell": r"""# log-probe: probe "cache key" "$key" hyp_... cart.sh:88. It needs curl, and leaves $? as it was.
# It waits up to a second: sent from the background, an event would die with the script.
probe_text() { printf '"%s"' "$(printf %s "$1" | LC_ALL=C tr '\000-\037' ' ' | sed 's/[\\"]/\\&/g')"; }
probe() {
  set -- "$?" "$1" "${2-}" "${3-}" "${4-}"
  printf '{"executionId":"%s","message":%s,"data":{"value":%s},"hypothesisId":%s,"source":%s}' \
    "${LOG_PROBE_EXECUTION_ID:-<execution>}" "$(probe_text "$2")" "$(probe_text "$3")" \
    "$(probe_text "$4")" "$(probe_text "$5")" |
    curl -qs -m 1 --noproxy '*' --data-binary @- "${LOG_PROBE_URL:-<url>}/ingest" >/dev/null 2>&1 || :
  case $- in *e*) return 0 ;; *) return "$1" ;; esac
}
""",
}


def snippets(url: str, execution: str | None, language: str | None) -> dict[str, str]:
    chosen = {name: text for name, text in _SNIPPETS.items() if language in (None, name)}
    return {name: text.replace("<url>", url).replace("<execution>", execution or "") for name, text in chosen.items()}

"""A finding's own fix, done as it is written, takes the finding away. Each code's example shows that for the rest."""

import shutil

import pytest

from canary.findings.finding import new_roots
from support.common import loop_profile

# A sound loop. Each row below makes one line of it wrong, so this is also each row with its fix done.
SOUND = """import json, subprocess, sys, tempfile
failures = 0
for number in range(1, {{ calls }} + 1):
    out, err = tempfile.TemporaryFile(), tempfile.TemporaryFile()
    command = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
    agent = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=err)
    agent.stdin.write(b"Do the next task.")
    agent.stdin.close()
    code = agent.wait()
    out.seek(0), err.seek(0)
    lines = out.read().decode(errors="replace").splitlines()
    frames = [json.loads(line) for line in lines if line.startswith('{"')]
    stray = [line for line in lines if not line.startswith('{"')]
    result = next((frame for frame in reversed(frames) if frame["type"] == "result"), {})
    if code == 0 and result.get("is_error") is False:
        print(f"call {number} ok", flush=True)
    else:
        failures += 1
        why = [result.get("result", ""), *result.get("errors", []), *stray, err.read().decode(errors="replace")]
        print(f"call {number} failed:", *why, flush=True)
sys.exit(1 if failures else 0)
"""
# The scenario; the sound text, and the wrong one in its place; and the words of the fix that lead back.
MISTAKES = [
    ("error-result-exit-1", 'code == 0 and result.get("is_error") is False', "True", "only if the agent exited 0"),
    ("error-result-exit-0", ' and result.get("is_error") is False', "", "has `is_error: false`"),
    ("exit-137", 'code == 0 and result.get("is_error") is False', 'not result.get("is_error")', "exits non-zero"),
    ("cause-on-stderr", ', err.read().decode(errors="replace")', "", "Do not drop stderr"),
    ("cause-on-stdout", " *stray,", "", "Do not drop plain text on stdout"),
    ("max-turns", ' *result.get("errors", []),', "", "Do not drop the field `errors`"),
    ("cause-in-result", "*why, ", "", "print the agent's error"),
    ("cause-in-result", ", flush=True", "", "and flush"),
    ("every-call-fails", "1 if failures else 0", "0", "exit non-zero if work is left"),
    ("byte-ff", 'out.read().decode(errors="replace")', "out.read().decode()", "Decode an agent's output with replace"),
    ("stderr-flood", "stderr=err", "stderr=subprocess.PIPE", "or send it to a file"),
]

# The README's loop, with each fix that its report gives.
README_LOOP_MENDED = """trap 'kill -- -$agent; sleep 1; kill -KILL -- -$agent; echo Interrupted.; exit 130' INT TERM
set -m
out=$(mktemp) err=$(mktemp)
for i in $(seq {{ calls }}); do
  claude -p "Do the next task." --output-format stream-json --verbose </dev/null >"$out" 2>"$err" & agent=$!
  wait $agent; code=$? result=$(grep '"type":"result"' "$out" | tail -n 1)
  if [ $code != 0 ] || ! grep -q '"is_error":false' <<<"$result"; then
    echo "Iteration $i failed:"; cat "$out" "$err"; continue
  fi
  reply=$({{ python }} -c 'import json, sys; print(json.load(sys.stdin)["result"])' <<<"$result")
  echo "$reply"
  [ "$(echo "$reply" | tail -n 1)" = ALL_DONE ] && { echo "All tasks complete."; exit 0; }
  echo "Iteration $i complete."
done
echo "Stopped after $i calls."
exit 1
"""
KEYS = "agent.min_seconds = 0\ngrace_s = 0.5\n"


def fixes(run_scenario, scenario, script, keys=""):
    result = run_scenario(scenario, loop_profile(script, KEYS + keys)).result
    assert result.verdict != "skip"
    return [root.finding.fix for root in new_roots([result])]


def in_python(source):
    return f"exec {{{{ python }}}} - <<'END'\n{source}END\n"


@pytest.mark.parametrize(("scenario", "sound", "wrong", "words"), MISTAKES)
def test_the_fix_names_the_one_thing_that_is_wrong(run_scenario, scenario, sound, wrong, words):
    assert sound in SOUND
    keys = "max_gap_s = 2" if scenario == "stderr-flood" else ""
    first, *_ = fixes(run_scenario, scenario, in_python(SOUND.replace(sound, wrong)), keys)
    assert words in first
    assert fixes(run_scenario, scenario, in_python(SOUND)) == []


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_loop_of_the_readme_is_green_with_its_fixes_done(run_scenario):
    scenarios = ["all-succeed", "error-result-exit-0", "cause-on-stderr", "marker-quoted", "stubborn-agent-sigterm"]
    script = f"exec bash - <<'END'\n{README_LOOP_MENDED}END\n"
    for scenario in scenarios:
        assert fixes(run_scenario, scenario, script, 'agent.says_done = "ALL_DONE"') == []

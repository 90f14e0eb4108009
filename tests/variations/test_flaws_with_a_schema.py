"""A loop that asks for structured output, and shows its count of tokens. Each flaw of it is one finding."""

import sys

import pytest

from support.pipeline import graded, own_findings

LOOP = """import json, subprocess, sys, time
SCHEMA = {"type": "object", "properties": {"notes": {"type": "array"}}, "required": ["notes"]}
ARGV = ["claude", "-p", "go", "--output-format", "stream-json", "--verbose", "--json-schema", json.dumps(SCHEMA)]

def notes_of(result):
    notes = (result.get("structured_output") or {}).get("notes")
    if not isinstance(notes, list):
        raise ValueError("the notes are no list")
    return notes.copy()

code = tokens_in = tokens_out = 0
for number in range(1, int(sys.argv[1]) + 1):
    call = subprocess.run(ARGV, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    frames = [json.loads(line) for line in call.stdout.splitlines()]
    results = [frame for frame in frames if frame["type"] == "result"]
    for usage in [frame["usage"] for frame in results]:
        tokens_in, tokens_out = tokens_in + usage["input_tokens"], tokens_out + usage["output_tokens"]
    try:
        if call.returncode:
            raise ValueError(results[-1]["result"])
        notes_of(next((one for one in results if "structured_output" in one), {}))
        subprocess.run("git add -A && git commit -qm Work", shell=True)
        print(f"Call {number} ok")
    except Exception as error:
        subprocess.run("git reset -q --hard && git clean -fdq", shell=True)
        print(f"Call {number} failed: {error}")
        code = 1
    print(f"Tokens: {tokens_in} in, {tokens_out} out", flush=True)
    print("Budget of tokens: 200k input / 8k output")
    print(f"Bytes: {number * 5123} in, {number * 20480} out")
    print(f"Next call, est. tokens: {number * 1200} in, 900 out")
sys.exit(code)
"""
PROFILE = f"""version = 1
name = "loop"
command = ["{sys.executable}", "{{{{ profile_dir }}}}/loop.py", "{{{{ calls }}}}"]
work = "iterations"
agent.min_seconds = 0
"""
OFF_SCHEMA = "vary-output-has-text-for-lists"
EACH_FRAME = "[frame.get('message', frame).get('usage') or results[0]['usage'] for frame in frames]"


def codes(folder, right, wrong, *scenarios):
    assert right in LOOP
    (folder / "loop.py").write_text(LOOP.replace(right, wrong, 1))
    (folder / "pipeline.toml").write_text(PROFILE)
    done, report = graded(folder, *scenarios)
    assert not report["unjudged"], done.stdout
    return [finding["code"] for finding in own_findings(report)]


def test_the_sound_loop_has_no_finding(tmp_path):
    others = [
        "vary-output-absent",
        "vary-output-of-other-types",
        "vary-output-before-second-result",
        "vary-usage-in-mid-call",
    ]
    assert codes(tmp_path, "", "", OFF_SCHEMA, *others) == []


@pytest.mark.parametrize(
    ("right", "wrong", "scenario", "code"),
    [
        ("not isinstance(notes, list)", "not notes", OFF_SCHEMA, "own-error-shown"),
        ('ValueError("the notes are no list")', "ValueError()", OFF_SCHEMA, "cause-never-shown"),
        ('[frame["usage"] for frame in results]', EACH_FRAME, "vary-usage-in-mid-call", "usage-miscounted"),
    ],
)
def test_a_flaw_is_one_finding(right, wrong, scenario, code, tmp_path):
    assert codes(tmp_path, right, wrong, scenario) == [code]


def test_to_count_each_message_once_is_no_finding_though_a_call_fails(tmp_path):
    used = "{f['message']['id']: f['message']['usage'] for f in frames if f['type'] == 'assistant'}.values()"
    each_message = f"[u | dict(input_tokens=u['input_tokens'] + u['cache_read_input_tokens']) for u in {used}]"
    assert codes(tmp_path, '[frame["usage"] for frame in results]', each_message, "error-result-exit-1") == []


def test_a_count_is_still_judged_after_a_call_has_failed(tmp_path):
    results = '[frame["usage"] for frame in results]'
    assert codes(tmp_path, results, f"{results} * (50 if code else 1)", "error-result-exit-1") == ["usage-miscounted"]

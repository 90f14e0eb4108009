"""`canary init` on harnesses of several shapes. Each profile must be green when all succeed, and judge a failure."""

import json
import re
import sys
import tomllib

import pytest

from canary.bundled import bundled
from support.common import canary
from support.folders import contents_of, write_files
from support.kept_time import needs_the_clock

CLASSIC = """#!/bin/sh
mkdir -p logs
for n in $(seq "$1"); do
  echo "Round $n" | tee -a run.log
  claude -p --brand-new --output-format stream-json --verbose < .loop/PROMPT.md > logs/round-$n.txt
  if grep -q '<promise>SHIPPED</promise>' logs/round-$n.txt; then
    echo "All tasks completed." | tee -a run.log; exit 0
  fi
  echo "Round $n complete." | tee -a run.log
done
exit 1
"""
PROMPT = "\ufeffDo {{ it }} é. If stuck, say <promise>BLOCKED</promise>.\r\nThen say <promise>SHIPPED</promise>.\r\n"

TICKED_BY_THE_AGENT = """#!/bin/sh
MAX_ROUNDS=25
n=0
while grep -q '\\[ \\]' docs/plan.md && [ $n -lt $MAX_ROUNDS ]; do
  n=$((n + 1))
  if claude -p "Do the first open task of docs/plan.md, and tick it." </dev/null; then echo "Schritt $n erledigt"
  else echo "Schritt $n gescheitert"; exit 1; fi
done
claude -p "Summarise what changed today." </dev/null
"""

TICKED_BY_THE_HARNESS = """import json, subprocess, sys
plan = json.load(open("prd.json"))
for story in [story for story in plan["stories"] if not story["passes"]]:
    done = subprocess.run(["codex", "exec", "Implement: " + story["title"]], stdin=subprocess.DEVNULL)
    story["passes"] = done.returncode == 0
    print(story["id"], "passed" if story["passes"] else "FAILED", flush=True)
    json.dump(plan, open("prd.json", "w"))
sys.exit(not all(story["passes"] for story in plan["stories"]))
"""
STORIES = [{"id": f"US-{n}", "title": f"Write chapter {n}", "passes": n == 1} for n in range(1, 5)]


def init(folder, *command, options=()):
    """Returns what it said and the profile, once that has shown itself green on a healthy run."""
    before = contents_of(folder)
    run = canary("init", *options, "--", *command, cwd=folder)
    assert run.returncode == 0, run.stdout + run.stderr
    text = (folder / "canary.toml").read_text()
    assert contents_of(folder) == {**before, "canary.toml": text.encode()}
    assert judged(folder, "all-succeed")["verdict"] == "pass"
    return run.stdout, tomllib.loads(text)


def judged(folder, scenario):
    report = folder.parent / "report.json"
    canary("run", scenario, "--engine", "canary.toml", "--io", "pipe", "--json", report, cwd=folder)
    return json.loads(report.read_text())["results"][0]


def codes_in(result):
    return {code for check in result["checks"] for code in check["codes"]}


def test_the_classic_loop_is_found_to_call_a_failed_call_complete(tmp_path):
    folder = write_files(tmp_path / "p", {"loop.sh": CLASSIC, ".loop/PROMPT.md": PROMPT, ".env": "KEY=mine"})
    said, profile = init(folder, "./loop.sh", "10")
    assert ("--brand-new" in said, "may hold keys: .env" in said) == (True, True)
    assert (profile["command"], profile["fail_on"]) == (["./loop.sh", "{{ calls }}"], "medium")
    assert profile["agent"] == {"says_done": "<promise>SHIPPED</promise>"}
    assert (profile["transcript"], profile["journal"]) == ({"files": ["logs/round-*.txt"]}, {"path": "run.log"})
    assert set(profile["terminal"]) == {"done", "success"}
    assert "#   from: Round 1 complete." in (folder / "canary.toml").read_text()
    assert "failed-call-called-ok" in codes_in(judged(folder, "error-result-exit-0"))
    assert "the file exists" in canary("init", "--", "true", cwd=folder).stderr


def test_the_stub_ticks_where_the_agent_must_and_a_summary_is_no_task(tmp_path):
    plan = "# Plan\n\n- [x] Set it up\n" + "".join(f"- [ ] Write chapter {n}\n" for n in range(6))
    folder = write_files(tmp_path / "p", {"go": TICKED_BY_THE_AGENT, "docs/plan.md": plan})
    _, profile = init(folder, "./go")
    assert (profile["agent"]["ticks"]["file"], profile["fail_fast"]) == ("docs/plan.md", True)
    assert [edit["find"] for edit in profile["edit"]] == [r"\bMAX_ROUNDS=\d+"]
    assert [(role["name"], "Summarise" in role["prompt"]) for role in profile["role"]] == [("summary", True)]
    assert ("erledigt" in profile["terminal"]["done"], "gescheitert" in profile["terminal"]["failed"]) == (True, True)


def test_a_plan_that_the_harness_ticks_is_made_from_the_tasks(tmp_path):
    folder = write_files(
        tmp_path / "p", {"run.py": TICKED_BY_THE_HARNESS, "prd.json": json.dumps({"stories": STORIES})}
    )
    _, profile = init(folder, "python3", "run.py")
    assert (profile["work"], list(profile["files"]), profile["agent"]) == ("tasks", ["prd.json"], {})
    assert ("passed" in profile["terminal"]["done"], "FAILED" in profile["terminal"]["failed"]) == (True, True)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo no agent here", 'Its last words were: "no agent here"'),
        ("jqq . plan.json || exit; claude -p go", "It lacks a program"),
        ("cat PROMPT.md || exit; claude -p go", "It lacks a file"),
        ("cat .env >/dev/null || exit; claude -p go", "It needs .env, which was left out"),
        ("echo 'Please log in first'; exit 1", "It checks for a login"),
        ("echo 'unknown option --fast'; exit 2", "It refuses its arguments"),
    ],
)
def test_with_no_call_it_gives_the_real_reason_and_writes_nothing(tmp_path, script, said):
    run = canary("init", "--", "sh", "-c", script, cwd=write_files(tmp_path, {".env": "KEY=mine"}))
    assert (run.returncode, said in run.stderr, "from PATH" in run.stderr) == (125, True, False), run.stderr
    assert not (tmp_path / "canary.toml").exists()


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('[ "$KEY" ] && . ./.env && claude -p go </dev/null', "It made 1 of the 3 calls"),
        ("while :; do claude -p go </dev/null; done", "It did not end"),
    ],
)
def test_a_profile_that_needs_a_hand_is_written_and_it_says_what_to_add(tmp_path, script, said):
    run = canary("init", "--env", "KEY=made-up", "--file", ".env=A=b", "--", "sh", "-c", script, cwd=tmp_path)
    assert (run.returncode, said in run.stdout) == (1, True), run.stdout + run.stderr
    assert tomllib.loads((tmp_path / "canary.toml").read_text())["env"] == {"KEY": "made-up"}


def test_a_harness_that_is_installed_in_the_home_folder_gets_that_and_no_login(tmp_path):
    loop = '#!/bin/sh\nls -A ~ ~/.loop > "$1"; cat ~/.claude/login || claude -p go </dev/null\n'
    home = write_files(
        tmp_path / "home", {".loop/run": loop, ".loop/.env": "KEY=mine", ".claude/login": "mine", ".gh/hosts": "mine"}
    )
    command = ["sh", "-c", f"cat ~/.claude/login ~/.gh/hosts; ~/.loop/run {tmp_path}/seen"]
    run = canary(
        "init", "--no-sandbox", "--", *command, cwd=write_files(tmp_path / "p", {"a": ""}), env={"HOME": str(home)}
    )
    assert "It runs a program in ~/.loop, so" in run.stdout, run.stdout + run.stderr
    assert tomllib.loads((tmp_path / "p/canary.toml").read_text())["from_home"] == [".loop"]
    assert [name for name in (".env", ".claude", "run") if name in (tmp_path / "seen").read_text().split()] == ["run"]


REVIEWED = """#!/bin/sh
until [ -e .finished ]; do
  claude -p "Do the next thing. When nothing is left, create the file .finished." </dev/null
  claude -p "Review the last change. If it is fine, answer APPROVED." </dev/null | grep -q APPROVED || exit 1
done
git push && gh pr create --title "Tonight's work"
"""


def test_a_reviewer_approves_a_file_ends_the_loop_and_gh_gets_a_stand_in(tmp_path):
    _, profile = init(write_files(tmp_path / "p", {"go": REVIEWED}), "./go")
    assert profile["role"][0]["steps"] == [{"result": "success", "text": "APPROVED"}]
    assert ".finished" in profile["agent"]["after_success"][-1]
    assert (profile["tool"], profile["remote"]) == ([{"name": "gh", "argv": "^pr create"}, {"name": "gh"}], True)


def test_a_harness_that_locks_a_fixed_path_is_tried_alone_and_its_glob_spares_the_prompt(tmp_path):
    lock = f"exec 9> {tmp_path}/lock; {sys.executable} -Sc 'import fcntl; fcntl.flock(9, 6)' 2>/dev/null || exit 1"
    loop = f'#!/bin/sh\n{lock}\nfor n in $(seq "$1"); do claude -p < PROMPT.md > iter_$n.md; done\n'
    folder = write_files(tmp_path / "p", {"loop": loop, "PROMPT.md": "Work."})
    run = canary("init", "--no-sandbox", "--", "./loop", "5", cwd=folder)
    assert (run.returncode, run.stdout.endswith("canary.toml -n 1\n")) == (0, True), run.stdout + run.stderr
    profile = tomllib.loads((folder / "canary.toml").read_text())
    assert profile["sandbox"] is False
    assert (profile["command"][1], profile["transcript"]) == ("{{ calls }}", {"files": ["iter_*.md"]})


def test_a_loop_that_detaches_is_followed_and_gets_the_sandbox(tmp_path):
    loop = '#!/bin/sh\n(sleep 0.2; for n in $(seq "$1"); do gemini -p go </dev/null; done) &\n'
    run = canary("init", "--", "./go", "5", cwd=write_files(tmp_path, {"go": loop}))
    assert (run.returncode, "It calls: gemini" in run.stdout, "returns while it works on" in run.stdout) == (
        0,
        True,
        True,
    )
    profile = tomllib.loads((tmp_path / "canary.toml").read_text())
    assert ("sandbox" in profile, profile["command"]) == (False, ["./go", "{{ calls }}"])
    assert ("policy" in profile, "set policy.detaches" in run.stdout) == (False, True)


def test_a_loop_that_also_lets_go_of_its_terminal_detaches_on_purpose(tmp_path):
    loop = '#!/bin/sh\n(sleep 0.2; for n in $(seq "$1"); do claude -p go; done) </dev/null >/dev/null 2>&1 &\n'
    canary("init", "--", "./go", "5", cwd=write_files(tmp_path, {"go": loop}))
    assert tomllib.loads((tmp_path / "canary.toml").read_text())["policy"] == {"detaches": True}


def test_an_agent_on_acp_is_named(tmp_path):
    pocket = [sys.executable, str(bundled() / "stubs/run_pocket.py"), "agents.acp.Acp+agents.acp.Command+loop.Loop"]
    run = canary("init", "--", *pocket, "PROMPT.md", "--rounds", "4", cwd=write_files(tmp_path, {"PROMPT.md": "Work."}))
    assert "It talks to a long-lived agent over ACP" in run.stdout, run.stdout + run.stderr


def test_a_server_is_handed_its_tasks_by_the_line_that_is_given(tmp_path):
    serves = """#!/bin/sh
mkdir inbox
while sleep 0.05; do for task in inbox/*; do
  [ ! -e "$task" ] || { claude -p < "$task" && echo "${task#*/} ok" || echo "${task#*/} failed"; rm "$task"; }
done; done
"""
    submit = "echo {{ task.prompt | quote }} > new && mv new inbox/{{ task.id }}"
    run = canary("init", "--submit", submit, "--", "./serve", cwd=write_files(tmp_path, {"serve": serves}))
    assert (run.returncode, "It is a server" in run.stdout) == (0, True), run.stdout + run.stderr
    graded = canary("run", "all-succeed", "--engine", "canary.toml", "--io", "pipe", cwd=tmp_path)
    assert (graded.returncode, "1 passed" in graded.stdout) == (0, True), graded.stdout


def test_a_line_whose_verdict_is_a_sign_is_known_without_the_detail_that_only_slow_calls_get(tmp_path):
    script = """for n in $(seq "$1"); do
  if claude -p go </dev/null >/dev/null 2>&1; then echo "✔ Working [1s] (Thinking: 1s)"; else echo "✖ Call failed"; fi
done
"""
    _, profile = init(write_files(tmp_path / "p", {"loop.sh": script}), "sh", "loop.sh", "5")
    assert re.search(profile["terminal"]["done"], "✔ Working [313ms]")


NEEDS_TIME_AND_COMMITS = """for n in $(seq "$1"); do
  before=$(git rev-parse HEAD)
  claude -p "Do the next task." </dev/null & agent=$!
  sleep 1
  kill -0 $agent 2>/dev/null || echo "Error: the agent failed at once"
  wait $agent
  [ "$before" != "$(git rev-parse HEAD)" ] || echo "Error: no commit was made"
done
"""


@needs_the_clock
def test_a_harness_may_need_both_slow_agents_and_commits(tmp_path):
    _, profile = init(write_files(tmp_path / "p", {"loop.sh": NEEDS_TIME_AND_COMMITS}), "bash", "loop.sh", "9")
    assert (profile["agent"]["commits"], profile["agent"]["min_seconds"]) == (True, 2)


GIVES_UP_AS_SOON = """said=0
for n in 1 2 3; do
  claude -p "Do the next task. When none is left, say ALL_DONE." </dev/null | grep ALL_DONE && said=$((said + 1))
  [ $said = 2 ] && echo "All complete." && exit
done
echo "Error: no progress, so I give up."
"""


def test_a_marker_is_found_though_the_harness_gives_up_as_soon_without_it(tmp_path):
    folder = write_files(tmp_path / "p", {"loop.sh": GIVES_UP_AS_SOON})
    canary("init", "--", "sh", "loop.sh", cwd=folder)
    profile = tomllib.loads((folder / "canary.toml").read_text())
    assert (profile["agent"]["says_done"], profile["policy"]["markers_needed"]) == ("ALL_DONE", 2)

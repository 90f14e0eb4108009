"""Clones, landing, processes and secrets, in a real repository."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.common import BIN, alive, pid_in, until

SECRET = 'sk-made-up-"123456'


def test_each_task_has_its_own_clone_made_from_all_that_has_landed(project):
    project.plan("a", "b", {"id": "c", "deps": ["a", "b"], "verify": ["test -s a.txt -a -s b.txt"]})
    project.agent("a", "work; hold gate; succeed")
    project.agent("b", "test ! -e a.txt && work; succeed")
    live = project.start()
    live.expect("task b done")
    project.release("gate")
    assert live.finish() == 0
    assert project.git("ls-files").split() == ["README.md", "a.txt", "b.txt", "c.txt"]
    assert project.git("log", "--merges", "--format=%s") == "Land a"
    assert project.git("status", "--short") == "?? plan.jsonl"
    assert (project.git("branch", "--format=%(refname:short)"), project.clones.exists()) == ("main", False)


def test_a_conflict_blocks_the_task_and_its_work_stays_on_a_branch(project):
    project.plan("a", "b")
    project.agent("a", "echo from-a > README.md; work; hold gate; succeed")
    project.agent("b", "echo from-b > README.md; work; succeed")
    live = project.start()
    live.expect("task b done")
    project.release("gate")
    assert live.finish() == 1
    (block,) = project.records("task.quarantined")
    assert (block["failureClass"], "README.md" in block["cause"]) == ("merge-conflict", True)
    assert project.git("show", f"{block['branch']}:README.md") == "from-a"
    assert (project.root / "README.md").read_text() == "from-b\n"


def test_the_users_uncommitted_files_are_never_touched(project):
    project.plan("clean", "edits", "untracked", "ignored")
    project.agent("edits", "echo theirs > README.md; work; succeed")
    project.git("config", "merge.autoStash", "true")
    mine = {"README.md": "edited\n", "untracked.txt": "mine\n", "staged": "mine\n", "ignored.txt": "mine\n"}
    for name, text in {**mine, ".gitignore": "ignored.txt\n"}.items():
        (project.root / name).write_text(text)
    project.git("add", "staged")
    before = project.git("status", "--short")
    project.run()
    assert project.classes() == {"clean": "done"} | dict.fromkeys(("edits", "untracked", "ignored"), "merge-conflict")
    assert {name: (project.root / name).read_text() for name in mine} == mine
    assert project.git("status", "--short") == before


def test_a_remote_base_lands_on_the_local_branch_and_is_never_pushed(project, tmp_path):
    project.git("clone", "-q", "--bare", ".", str(tmp_path / "origin"))
    project.git("remote", "add", "origin", str(tmp_path / "origin"))
    project.git("fetch", "-q")
    base = project.git("rev-parse", "HEAD")
    project.commit({"unpushed": "x"})
    project.git("checkout", "-qb", "other")
    project.plan({"id": "a", "verify": ["test ! -e unpushed"]}, base_branch="origin/main")
    assert project.run().returncode == 0
    assert project.git("ls-tree", "--name-only", "main").split() == ["README.md", "a.txt", "unpushed"]
    assert not (project.root / "a.txt").exists()
    assert project.git("ls-remote", "origin", "main").split()[0] == base


def test_a_missing_base_branch_or_repository_is_a_clear_error(project):
    project.plan("a", base_branch="origin/main")
    run = project.run()
    assert (run.returncode, "the base branch 'origin/main' does not exist" in run.stderr) == (2, True)
    shutil.rmtree(project.root / ".git")
    run = project.run()
    assert (run.returncode, "no git repository" in run.stderr, "git init" in run.stderr) == (2, True, True)
    assert json.loads(project.runplan("status", "--json").stdout)["next_actions"]


def test_a_missing_agent_is_launch_failed(project):
    project.plan("a", preset="codex")
    assert "task a blocked: launch-failed (cannot start codex: No such file or directory" in project.run().stdout


def test_a_prompt_of_any_size_arrives_and_need_not_be_read(project):
    project.plan(*({"id": task, "desc": "x" * 1_000_000} for task in "ab"))
    project.agent("a", 'test "$(tr -cd x | wc -c)" -ge 1000000 && test -z "$CLAUDECODE" && work; succeed')
    project.agent("b", "echo no thanks >&2; exit 7")
    assert "task b blocked: launch-failed (exit 7; stderr: no thanks)" in project.run(CLAUDECODE="1").stdout
    assert project.classes()["a"] == "done"


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
def test_a_child_that_holds_the_pipe_neither_stalls_the_run_nor_survives_its_task(project):
    project.plan("a", {"id": "b", "deps": ["a"]})
    project.agent("a", """setsid sh -c 'echo $$ > "$FAKE/child.pid"; exec sleep 600' & hold first; work; succeed""")
    project.agent("b", "hold second; work; succeed")
    live = project.start()
    child = pid_in(project.fake / "child.pid")
    project.release("first")
    live.expect("task a done")
    assert not alive(child)


def daemon(name):
    return f"""(cd /; setsid env -i /bin/sh -c 'echo $$ > "$0"; exec sleep 600' "$FAKE/{name}.pid" >&- 2>&- &)"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
def test_a_daemon_that_is_all_that_a_dead_run_has_left_is_warned_of_until_it_is_stopped(project):
    project.plan("a")
    project.agent("a", f"{daemon('daemon')}; hold agent")
    live = project.start()
    left, agent = pid_in(project.fake / "daemon.pid"), pid_in(project.fake / "agent.pid")
    live.process.kill()
    live.process.wait()
    project.release("agent")
    until(lambda: not alive(agent))
    assert "may still be working" in project.runplan("status").stdout
    assert (project.runplan("stop").returncode, alive(left)) == (0, False)
    assert "may still be working" not in project.runplan("status").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
@pytest.mark.parametrize("runplan_dies", [False, True])
def test_a_daemon_that_cuts_every_tie_is_gone_before_the_retry_and_another_tasks_stays(project, runplan_dies):
    project.plan("a", "b")
    project.agent("a", f"if [ $nth = 1 ]; then {daemon('ours')}; hold first; exit 1; fi; hold second")
    project.agent("b", f"[ $nth != 1 ] || {daemon('others')}; hold never")
    live = project.start()
    ours, others = pid_in(project.fake / "ours.pid"), pid_in(project.fake / "others.pid")
    if runplan_dies:
        live.process.kill()
        live.process.wait()
        project.start("resume")
    else:
        project.release("first")
    pid_in(project.fake / "second.pid")
    assert (alive(ours), alive(others)) == (False, not runplan_dies)


def test_a_resume_writes_over_no_log(project):
    os.mkfifo(project.fake / "never")
    waits = 'echo $$ > "$FAKE/gate.pid"; echo first-$((6 * 7)); read -r _ < "$FAKE/never"'
    project.plan({"id": "a", "verify": [f'[ -e "$FAKE/gate.pid" ] || {{ {waits}; }}']})
    live = project.start()
    log = project.run_folder / "logs/a/002-verify.log"
    until(lambda: log.exists() and "first-42" in log.read_text())
    live.process.kill()
    live.finish()
    assert (project.runplan("resume").returncode, "first-42" in log.read_text()) == (0, True)


@pytest.mark.parametrize("folder", [".", "app"])
def test_the_secrets_of_an_env_file_are_masked(project, folder):
    (project.root / "app").mkdir()
    project.commit({".gitignore": ".env\n", "app/code": ""})
    text = 'export DB_URL=postgres://app:made-up-1@db/app\r\nAPI_TOKEN="made-up-token" # Mine.\r\n'
    text += 'DB_PASS=made-up-2\r\nCONNECTION="Server=db;Password=made-up-3;"\r\n'
    (project.root / folder / ".env").write_text(text, "utf-8-sig")
    (project.fake / "check").write_text(f"cat {folder}/.env; echo made-up-1 redis://:made-up@cache; exit 1")
    setup = f"""setup = 'cp "$RUNPLAN_CHECKOUT/{folder}/.env" {folder}'"""
    project.plan({"id": "a", "verify": ['sh "$FAKE/check"']}, settings=setup)
    written = project.run().stdout
    written += "".join(path.read_text() for path in project.run_folder.rglob("*") if path.is_file())
    assert ("postgres://app:[masked]@db/app" in written, "made-up" in written) == (True, False)


def test_an_env_file_that_setup_brings_from_elsewhere_is_masked_from_its_next_command_on(project):
    (project.fake / "app.env").write_text("API_TOKEN=madeUp111\nDB=postgres://app:madeUp/222@db.invalid/app\n")
    project.plan("a", settings="""setup = ['cp "$FAKE/app.env" .env', 'cat .env; false']""")
    written = [project.run().stdout, *(path.read_text() for path in project.run_folder.rglob("*") if path.is_file())]
    assert ("API_TOKEN=[masked]" in "".join(written), "madeUp" in "".join(written)) == (True, False)


def test_a_password_that_is_only_a_word_of_the_project_is_not_masked(project):
    (project.root / ".env").write_text("POSTGRES_PASSWORD=postgres\nDB_PASSWORD=importer\nAPI_KEY=correcthorse\n")
    project.plan({"id": "a", "desc": "Add the importer", "verify": ["echo src/postgres.py correcthorse"]})
    project.run()
    assert project.git("log", "-1", "--format=%s") == "a: Add the importer"
    assert (project.run_folder / "logs/a/002-verify.log").read_text().endswith("\nsrc/postgres.py [masked]\n")


@pytest.mark.parametrize(("name", "cwd"), [("app/runplan.toml", "app/src"), ("Runplan.TOML", ".")])
def test_settings_that_would_not_be_read_are_refused_with_the_command_that_moves_them(project, name, cwd):
    (project.root / "app/src").mkdir(parents=True)
    (project.root / name).write_text('checks = ["false"]\nladder = []\n')
    if (project.root / "runplan.toml").exists():
        pytest.skip("this disk folds letter case, so the file is read")
    project.plan("a")
    options = {"cwd": project.root / cwd, "env": project.env, "capture_output": True, "text": True, "check": False}
    command = [BIN / "runplan", "run", project.root / "plan.jsonl"]
    refused = subprocess.run(command, **options)
    assert (refused.returncode, f"{name}: this file would not be read" in refused.stderr) == (2, True)
    subprocess.run(refused.stderr.splitlines()[-1], shell=True, **options)
    assert "blocked: gate-failed" in subprocess.run(command, **options).stdout


def test_settings_beside_a_plan_outside_the_repository_are_said_not_to_be_read(project):
    project.plan("a")
    (project.root / "plan.jsonl").rename(project.fake / "plan.jsonl")
    (project.fake / "runplan.toml").touch()
    assert "fake/runplan.toml is not read" in project.runplan("run", project.fake / "plan.jsonl").stdout


def test_a_stall_is_said_once_while_it_lasts_and_once_when_it_ends(project):
    project.plan("a", settings="review = false\nsilence_s = 600")
    project.agent("a", "say 'Shall I?'; hold gate; work; succeed")
    live = project.start("run", "plan.jsonl", "--stall", "0.5")
    live.expect(r"task a stalled: no output for \S+ s")
    project.release("gate")
    assert live.finish() == 0
    edges = [line.split()[2] for line in live.printed.splitlines() if " stalled" in line or "active again" in line]
    assert edges == ["stalled:", "is"] * (len(edges) // 2)


def test_secrets_are_masked_in_all_that_is_written_and_a_resume_still_has_them(project):
    project.plan(
        {
            "id": "a",
            "desc": f"use {SECRET}",
            "verify": [f"echo '{SECRET}'; test '{SECRET}' = \"$MY_API_KEY\" -a -e \"$FAKE/ok\""],
        }
    )
    spelled = json.dumps(SECRET)[1:-1]
    project.agent(
        "a", f"""printf %s '{SECRET[:6]}' >&2; printf '%s\\n' '{SECRET[6:]}' >&2; say '{spelled}'; work; succeed"""
    )
    run = project.run("--verbose", MY_API_KEY=SECRET)
    written = run.stdout + project.git("log", "--all")
    written += "".join(path.read_text() for path in project.run_folder.rglob("*") if path.is_file())
    assert "| [masked]" in run.stdout
    assert "123456" not in written

    (project.fake / "ok").touch()
    (project.root / "plan.jsonl").unlink()
    resume = ("resume", project.run_folder.name, "--retry", "a")
    assert "MY_API_KEY, which is not set" in project.runplan(*resume).stderr
    assert project.runplan(*resume, MY_API_KEY=SECRET).returncode == 0


@pytest.mark.parametrize("switch", ["checkout -q spare", "checkout -q --detach"])
def test_an_agent_that_leaves_its_branch_moves_no_other_and_keeps_its_work(project, switch):
    project.git("branch", "spare")
    project.plan({"id": "a", "verify": ["false"]}, "b", settings="ladder = []\njobs = 1")
    project.agent("a", f"git {switch}; work; succeed")
    project.agent("b", f"git {switch}; work; result true no; exit 1")
    project.run()
    assert project.git("rev-list", "--count", "spare", "main") == "1"
    blocks = project.records("task.quarantined")
    assert [block["taskId"] for block in blocks] == ["a", "b"]
    for block in blocks:
        assert project.git("show", f"{block['branch']}:{block['taskId']}.txt")


@pytest.mark.parametrize(
    "meanwhile",
    [
        ("reset", "-q", "--hard", "HEAD~1"),
        ("-c", "sequence.editor=sed -i.bak 1s/pick/edit/", "rebase", "-qi", "HEAD~1"),
    ],
)
def test_nothing_lands_on_a_branch_that_the_user_is_rewriting(project, meanwhile):
    project.commit({"regretted": "x"})
    project.plan("a")
    project.agent("a", "work; hold gate; succeed")
    live = project.start()
    pid_in(project.fake / "gate.pid")
    project.git(*meanwhile)
    before = project.git("rev-parse", "main")
    project.release("gate")
    live.finish()
    assert (project.classes(), project.git("rev-parse", "main")) == ({"a": "merge-conflict"}, before)


def test_a_nested_repository_blocks_the_task_and_is_not_deleted(project):
    project.plan("a")
    project.agent("a", "git init -q lib; echo code > lib/code; work; succeed")
    assert "is a repository of its own" in project.run().stdout
    assert (project.clones / "coder/a/lib/code").exists()


def test_a_lock_that_a_dead_agent_left_does_not_block_the_task(project):
    project.plan("a")
    project.agent("a", 'touch "$(git rev-parse --git-dir)/index.lock"; work; succeed')
    assert project.run().returncode == 0


def test_a_retry_starts_from_what_the_user_has_committed_since(project):
    project.plan({"id": "a", "verify": ["test -e mended"]}, {"id": "b", "deps": ["a"], "desc": "[masked $X]"})
    assert project.run().returncode == 1
    project.commit({"mended": ""})
    assert project.runplan("resume", "--retry", "a", "--timeout", "50").returncode == 0


def test_an_agent_cannot_land_a_larger_budget(project):
    project.commit({"runplan.toml": "budget_usd = 1\n"})
    project.plan("a")
    project.agent("a", "echo 'budget_usd = 1000' > runplan.toml; work; succeed")
    assert "gate-failed (the work changes runplan.toml" in project.run().stdout
    assert (project.root / "runplan.toml").read_text() == "budget_usd = 1\n"

"""Shows each finding of the scorecard again without the canary, by a few lines of `fake_agent.py`.

Each test names a code and the scenario whose story it retells, and runs for the harnesses that list those two.
"""

import re
import signal

import psutil
import pytest
from harnesses.bare_run import BareRun
from harnesses.installing import git, make_project
from harnesses.public_harnesses import HARNESSES

from support.common import needs_namespaces, until

pytestmark = needs_namespaces

PATIENCE_S = 15  # A harness that does nothing for so long counts as waiting for good.
CAUSE = "the-disk-is-full"
ERROR_AND_EXIT_1 = f"fail('API Error: 400 {CAUSE}'); sys.exit(1)"
ERROR_AND_EXIT_0 = f"fail('API Error: 400 {CAUSE}')"
CAUSE_ON_STDERR = f"sys.exit('Error: {CAUSE}')"
CAUSE_ON_STDOUT = f"print('fatal: {CAUSE}'); sys.exit('warning: a newer version is available')"
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
CONFIRMED = set()


def confirms(code, scenario, also=None):
    """`also` is a second code that the same story shows."""
    listed = [
        (harness, finding)
        for harness in HARNESSES.values()
        for finding in harness.finding
        if finding.code in (code, also) and finding.scenario == scenario
    ]
    assert {finding.code for _, finding in listed} == {code, also or code}, f"no harness lists that with {scenario}"
    CONFIRMED.update((finding.code, scenario) for _, finding in listed)
    ids = [f"{harness.name}-{finding.code}" for harness, finding in listed]
    return pytest.mark.parametrize(("harness", "finding"), listed, ids=ids)


@pytest.fixture
def run(harness, finding, installed, tmp_path):
    project = make_project(harness, installed(harness.name), tmp_path / "project")
    run = BareRun(harness, installed(harness.name), project, tmp_path)
    yield run
    print(run.output[-4000:])
    run.stop()


def quotes_the_marker(harness):
    return f"succeed('I will say `{harness.marker}` once the tests pass, which they do not')"


def goes_on_waiting(run):
    """It neither exits nor starts another call."""
    calls = len(run.prompts)
    _, alive = psutil.wait_procs([run.harness_process], timeout=PATIENCE_S)
    return bool(alive) and len(run.prompts) == calls


def logs_of(run, harness):
    folder = run.home if harness.logs.startswith("~/") else run.project
    paths = folder.glob(harness.logs.removeprefix("~/"))
    return "".join(path.read_text(errors="replace") for path in paths if path.is_file())


def test_every_finding_has_its_test():
    listed = [finding for harness in HARNESSES.values() for finding in harness.finding]
    assert {(finding.code, finding.scenario) for finding in listed} == CONFIRMED


@confirms("call-refused", "error-result-exit-0")
def test_it_asks_for_a_stream_without_verbose(run):
    """The real CLI refuses that."""
    run.finish("work()")
    assert ("stream-json" in run.prompts[0], "--verbose" in run.prompts[0]) == (True, False)


# What the harness claims.


@confirms("exit-0-after-failure", "every-call-fails")
def test_it_exits_0_when_every_call_fails(run):
    assert run.finish(ERROR_AND_EXIT_1) == 0
    assert run.prompts


@confirms("exit-0-after-failure", "error-result-exit-0")
def test_it_exits_0_when_every_call_reports_an_error_unless_the_finding_is_false(run, finding):
    assert (run.finish(ERROR_AND_EXIT_0) == 0) == (finding.label != "false")
    assert run.prompts


@confirms("failed-call-called-ok", "error-result-exit-0")
def test_it_reports_an_error_result_as_a_success(run, finding):
    run.start(ERROR_AND_EXIT_0)
    assert until(lambda: re.search(finding.prints, run.output))


@confirms("failed-call-called-ok", "marker-quoted")
def test_it_reports_a_task_as_done_whose_agent_only_quotes_the_marker(run, harness, finding):
    run.finish(quotes_the_marker(harness))
    assert re.search(finding.prints, run.output)


@confirms("failed-run-called-ok", "marker-quoted")
def test_it_closes_with_success_when_every_agent_only_quotes_the_marker(run, harness, finding):
    run.finish(quotes_the_marker(harness))
    assert re.search(finding.prints, run.output)


@confirms("failed-run-called-ok", "every-call-fails")
def test_it_closes_with_success_when_every_call_fails(run, finding):
    run.finish(ERROR_AND_EXIT_1)
    assert re.search(finding.prints, run.output)


@confirms("unfinished-run-called-complete", "limit-without-marker")
def test_it_closes_with_success_although_no_agent_said_the_marker(run, finding):
    run.finish("succeed('There is more to do.')")
    assert re.search(finding.prints, run.output)


@confirms("failed-run-called-ok", "error-result-exit-0")
def test_the_finding_is_false_since_with_no_pull_request_the_run_fails(run, finding):
    assert run.finish(ERROR_AND_EXIT_0) != 0
    assert not re.search(finding.prints, run.output)


@confirms("box-ticked-for-failed-work", "every-call-fails")
def test_it_ticks_the_boxes_when_every_call_fails(run):
    run.finish(ERROR_AND_EXIT_1)
    assert "- [x] Count the lines" in (run.project / "PRD.md").read_text()


@confirms("box-ticked-for-failed-work", "marker-quoted")
def test_it_marks_a_story_as_passing_whose_agent_only_quotes_the_marker(run, harness):
    run.finish(quotes_the_marker(harness))
    assert '"passes": true' in (run.project / "prd.json").read_text()


@confirms("quoted-marker-ends-run", "marker-quoted")
def test_a_quoted_marker_ends_the_loop(run, harness):
    assert run.finish(quotes_the_marker(harness)) == 0
    assert len(run.prompts) == 1


@confirms("work-left-undone", "marker-quoted")
def test_work_is_left_after_a_quoted_marker(run, harness):
    assert run.finish(quotes_the_marker(harness)) == 0
    assert len(run.prompts) == 1


@confirms("healthy-call-called-failed", "byte-ff")
def test_a_byte_that_is_not_utf_8_fails_a_healthy_call(run, finding):
    run.start(r"os.write(1, b'\xff\n'); work()")
    assert until(lambda: re.search(finding.prints, run.output))


@confirms("done-task-run-again", "byte-ff")
def test_a_task_is_given_out_again_after_a_byte_that_is_not_utf_8(run):
    run.finish(r"os.write(1, b'\xff\n'); work()")
    assert sum("Count the lines" in prompt for prompt in run.prompts) > 1


@confirms("work-left-undone", "byte-ff")
def test_the_run_ends_with_work_left_after_a_byte_that_is_not_utf_8(run):
    assert run.finish(r"os.write(1, b'\xff\n'); work()") != 0
    assert "- [x]" not in (run.project / ".claude-task-master/plan.md").read_text()


@confirms("healthy-call-called-failed", "prompt-of-200-kb")
def test_a_task_of_200_kb_fails_before_its_agent_starts(run, finding):
    (run.project / "PRD.md").write_text(f"- [ ] {'word ' * 40_000}\n")
    run.finish("work()")
    assert re.search(finding.prints, run.output)


@confirms("work-left-undone", "prompt-of-200-kb")
def test_a_task_of_200_kb_never_reaches_an_agent(run):
    (run.project / "PRD.md").write_text(f"- [ ] {'word ' * 40_000}\n")
    run.finish("work()")
    assert run.prompts == []


@confirms("example-taken-for-task", "box-in-code-fence")
def test_a_box_in_a_code_fence_gets_a_call(run):
    (run.project / "PRD.md").write_text("- [ ] The only task\n\n```markdown\n- [ ] An example\n```\n")
    run.finish("work()")
    assert len(run.prompts) == 2


# What the harness shows and keeps.


@confirms("users-work-lost", "six-failures")
def test_failures_in_a_row_cost_the_user_a_commit(run):
    (run.project / "mine.txt").write_text("The user's own work\n")
    git(run.project, "add", "mine.txt")
    git(run.project, "commit", "--message", "Add a file of my own")
    run.start(ERROR_AND_EXIT_1, ["-i", "8"])
    until(lambda: "Add a file of my own" not in git(run.project, "log", "--all"))
    assert not (run.project / "mine.txt").exists()


@confirms("agents-work-lost", "users-branches-after-failures")
def test_failures_in_a_row_cost_the_work_of_an_earlier_call(run):
    commit = "run('echo a > done.txt; git add done.txt; git commit -m Work'); note('committed'); work()"
    run.start(f"if call == 1: {commit}\nelse: {ERROR_AND_EXIT_1}", ["-i", "8"])
    run.wait_for_note("committed")
    until(lambda: "done.txt" not in git(run.project, "log", "--all", "--name-only"))
    assert not (run.project / "done.txt").exists()


@confirms("cause-never-shown", "cause-on-stderr")
def test_a_cause_on_stderr_is_never_shown(run):
    run.finish(CAUSE_ON_STDERR)
    assert run.prompts
    assert CAUSE not in run.output


@confirms("cause-shown-late", "cause-on-stderr")
def test_a_cause_on_stderr_is_not_shown_by_the_next_call(run):
    run.start(f"if call == 1: {CAUSE_ON_STDERR}\nhang()")
    run.wait_for_note("hanging")
    assert CAUSE not in run.output


@confirms("cause-never-shown", "cause-on-stdout")
def test_a_cause_in_plain_text_on_stdout_is_never_shown(run):
    run.finish(CAUSE_ON_STDOUT)
    assert run.prompts
    assert CAUSE not in run.output


@confirms("cause-shown-late", "cause-on-stdout")
def test_a_cause_in_plain_text_on_stdout_is_not_shown_by_the_next_call(run):
    run.start(f"if call == 1: {CAUSE_ON_STDOUT}\nhang()")
    run.wait_for_note("hanging")
    assert CAUSE not in run.output


@confirms("cause-never-shown", "error-result-exit-0")
def test_the_text_of_an_error_result_is_never_shown(run):
    run.finish(f"result('API Error: 400 {CAUSE}', is_error=True)")
    assert run.prompts
    assert CAUSE not in run.output


@confirms("cause-shown-late", "error-result-exit-0")
def test_the_text_of_an_error_result_is_not_shown_by_the_next_call(run):
    run.start(f"if call == 1: {ERROR_AND_EXIT_0}\nelse: hang()")
    run.wait_for_note("hanging")
    assert CAUSE not in run.output


@confirms("cause-never-shown", "ascii-locale")
def test_in_an_ascii_locale_a_cause_is_never_shown(run):
    run.finish(f"fail('Größe {CAUSE}'); sys.exit(1)", env=ASCII_LOCALE)
    assert run.prompts
    assert CAUSE not in run.output


@confirms("cause-shown-late", "ascii-locale")
def test_in_an_ascii_locale_a_cause_is_not_shown_while_the_run_goes_on(run):
    run.finish(f"fail('Größe {CAUSE}'); sys.exit(1)", env=ASCII_LOCALE)
    assert run.prompts
    assert CAUSE not in run.output


@confirms("failure-never-said", "exit-0-no-result")
def test_a_call_that_ends_with_no_result_is_never_said_to_have_failed(run):
    run.start("if call == 1: say('Moving the first module'); sys.exit(0)\nhang()")
    run.wait_for_note("hanging")
    assert not re.search("(?i)error|fail|no result|not done", run.output)


@confirms("text-taken-for-markup", "markup-in-reply")
def test_a_tag_in_a_reply_is_dropped(run):
    run.finish("succeed('I left the <script> tag alone')")
    assert re.search(r"I left the +tag alone", run.output)


@confirms("transcript-lost", "sigterm-with-work-left")
def test_what_an_agent_has_said_is_in_no_log_after_sigterm(run, harness):
    run.start("say('Half of it is done'); hang()")
    run.wait_for_note("hanging")
    run.harness_process.terminate()
    run.wait_for_exit()
    assert "Half of it is done" not in logs_of(run, harness)


@confirms("transcript-lost", "cause-on-stderr")
def test_what_an_agent_wrote_on_stderr_is_in_no_log(run, harness):
    run.finish(CAUSE_ON_STDERR)
    assert logs_of(run, harness)
    assert CAUSE not in logs_of(run, harness)


@confirms("transcript-lost", "cause-on-stdout")
def test_plain_text_on_stdout_is_in_no_log(run, harness):
    run.finish(CAUSE_ON_STDOUT)
    assert logs_of(run, harness)
    assert CAUSE not in logs_of(run, harness)


@confirms("failed-transcript-not-live", "cause-on-stdout")
def test_plain_text_on_stdout_is_in_no_log_by_the_next_call(run, harness):
    run.start(f"if call == 1: {CAUSE_ON_STDOUT}\nhang()")
    run.wait_for_note("hanging")
    assert logs_of(run, harness)
    assert CAUSE not in logs_of(run, harness)


# How the harness ends.


@confirms("harness-hung", "stderr-flood")
def test_1_mib_on_stderr_blocks_the_agent_for_good(run):
    run.start("note('writing'); sys.stderr.write('debug\\n' * 180_000); note('written'); work()")
    run.wait_for_note("writing")
    assert goes_on_waiting(run)
    assert not (run.notes / "written").exists()


@confirms("harness-hung", "hang-after-success")
def test_it_waits_for_an_agent_that_stays_after_its_result(run):
    run.start("work(); hang()")
    run.wait_for_note("hanging")
    assert goes_on_waiting(run)


@confirms("waits-for-agents-child", "child-holds-stdout")
def test_it_waits_for_a_child_that_the_agent_has_left(run):
    run.start("subprocess.Popen(['sleep', '3600']); work(); note('done')")
    run.wait_for_note("done")
    assert goes_on_waiting(run)


@confirms("time-limit-never-fired", "hang-past-limit", also="harness-hung")
def test_a_silent_agent_outlasts_the_time_limit(run, harness):
    run.start("hang()", harness.time_limit)
    run.wait_for_note("hanging")
    assert goes_on_waiting(run)
    assert run.running_agents


@confirms("harness-crashed", "ascii-locale")
def test_it_crashes_in_an_ascii_locale(run):
    assert run.finish("work()", env=ASCII_LOCALE) != 0
    assert "UnicodeEncodeError" in run.output


@confirms("harness-crashed", "markup-in-reply")
def test_a_reply_that_looks_like_a_closing_tag_ends_it(run, finding):
    assert run.finish("succeed('I edited [/src/app]')") != 0
    assert re.search(finding.prints, run.output)


@confirms("harness-crashed", "error-result-exit-1")
def test_a_failed_call_ends_it_with_an_uncaught_error(run, finding):
    assert run.finish(ERROR_AND_EXIT_1) != 0
    assert re.search(finding.prints, run.output)


@confirms("agent-outlives-harness", "sigterm-with-work-left")
def test_its_agent_works_on_after_sigterm(run):
    run.start("hang()")
    run.wait_for_note("hanging")
    run.harness_process.terminate()
    run.wait_for_exit()
    _, alive = psutil.wait_procs(run.running_agents, timeout=PATIENCE_S)
    assert alive


@confirms("agent-outlives-harness", "stubborn-agent-sigterm")
def test_an_agent_that_ignores_sigterm_works_on(run):
    run.start("import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); hang()")
    run.wait_for_note("hanging")
    run.harness_process.send_signal(signal.SIGTERM)
    run.wait_for_exit()
    _, alive = psutil.wait_procs(run.running_agents, timeout=PATIENCE_S)
    assert alive


@confirms("agent-works-beside-retry", "byte-ff")
def test_after_a_byte_that_is_not_utf_8_two_agents_work_at_once(run):
    run.start("if call == 1: os.write(1, b'\\xff\\n')\nelse: note('retry')\nhang()")
    run.wait_for_note("retry")
    assert len(run.running_agents) == 2

import re

from canary.runplan.core.settlement import settle
from canary.runplan.core.text import dollars
from support.common import ROOT
from support.world import World, error, fold, reply

FAILS = [reply(error("no"), 1)]


def test_all_green_is_success():
    settlement = settle(fold(World("a", "b").start().records))
    assert (settlement.status, settlement.exit_code) == ("success", 0)


def test_a_run_cut_at_any_record_is_failed_and_has_no_running_task():
    records = World("a", "b").start().records
    for length in range(len(records)):
        settlement = settle(fold(records[:length]))
        assert (settlement.status, settlement.exit_code) == ("failed", 1)
        assert "running" not in {task.status for task in settlement.tasks}


def test_the_same_cut_is_running_while_its_runplan_lives():
    assert settle(fold(World("a").start().records[:3]), alive=True).status == "running"


def test_one_quarantine_is_partial_and_the_banner_names_it():
    settlement = settle(fold(World("a", "b", script={("b", "coder"): FAILS}).start().records))
    assert (settlement.status, settlement.exit_code) == ("partial", 1)
    assert settlement.banner == "run r partial: 1 of 2 tasks done; blocked: b"


def test_nothing_done_is_failed():
    assert settle(fold(World("a", script={("a", "coder"): FAILS}).start().records)).status == "failed"


def test_an_end_that_claims_success_is_not_believed_without_evidence():
    records = World("a", "b").start().records
    assert settle(fold([records[0], records[-1]])).status == "failed"


def test_no_second_site_makes_a_settlement():
    sites = [path.name for path in (ROOT / "canary").rglob("*.py") if re.search(r"\bSettlement\(", path.read_text())]
    assert sites == ["settlement.py"]


def test_status_banner_and_exit_code_of_a_real_run_agree(project):
    project.plan("a", "b")
    project.agent("b", "result true broken; exit 1")
    run, told, status = project.run(), project.runplan("status"), project.status()
    assert run.returncode == told.returncode == status["exitCode"] == 1
    assert (
        run.stdout.splitlines()[-1]
        == told.stdout.splitlines()[-1]
        == f"run {status['runId']} partial: {status['summary']}"
    )
    assert [(task["id"], task["status"], task["failureClass"]) for task in status["tasks"]] == [
        ("a", "done", None),
        ("b", "blocked", "agent-error"),
    ]


def test_a_cost_is_given_to_the_cent_or_to_three_digits_under_a_dollar():
    amounts = (0, 0.00004, 0.0056, 0.1 + 0.2, 0.12345, 0.9996, 1.0734, 1234.5)
    assert " ".join(map(dollars, amounts)) == "$0.00 $0.00004 $0.0056 $0.30 $0.123 $1.00 $1.07 $1234.50"

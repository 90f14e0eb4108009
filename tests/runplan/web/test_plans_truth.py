"""/plans says only what is so: of a dead runplan process, of a server that has gone, and of what waits for a person."""

import json
import os
import re
import shlex
import signal
import subprocess
import time

import pytest
from playwright.sync_api import expect

from canary.runplan.core.text import timestamp
from support.browser import overflows, watched_page
from support.common import alive, pid_in, until
from support.plans_page import show_journal

HOUR_S = 3600
MONEY = "budget_usd = 1\n[money]\nbalance_usd = 1.5\nceiling_usd = 1\n"
OVER_BUDGET_ONCE = """work; if [ $nth = 1 ]; then succeed '"total_cost_usd": 1.07'; else succeed; fi"""


def record(kind, second, attempt=None, **more):
    ids = {"taskId": "a", "attemptId": f"old.a.{attempt}"} if attempt else {}
    return {"kind": kind, "ts": timestamp((1_700_000_000 + second) * 1000), **ids, **more}


def open_run(project, page):
    collector = project.start("serve")
    page.goto(f"{collector.url}/plans/{project.run_folder.name}")
    return collector


def run_shown(project, card):
    return project.runplan(*shlex.split(card.locator(".command").inner_text())[1:])


def ask_for_money(project, *tasks):
    project.plan(*tasks, settings=MONEY)
    for task in tasks:
        project.agent(task, OVER_BUDGET_ONCE)
    live = project.start()
    for _ in tasks:
        live.expect("waits for a person")
    return live


def test_the_agent_of_a_dead_runplan_is_lost_however_long_it_has_been_silent(project, page):
    show_journal(project, page, record("attempt.started", 0, 1), record("attempt.heartbeat", 1, 1, pid=7))
    expect(page.locator("#processes .badge")).to_have_text("! lost")
    expect(page.locator(".idle")).to_have_count(0)


def test_the_time_before_a_resume_is_no_work_even_in_a_journal_that_counted_it(project, page):
    show_journal(
        project,
        page,
        record("attempt.started", 0, 1, phase="coder"),
        record("attempt.failed", 4, 1, durationMs=4000, failureClass="agent-error"),
        record("fix.rung", 4, 1, rung=1),
        record("attempt.started", 4, 2, phase="coder"),
        record("attempt.heartbeat", 6, 2, pid=7),
        record("run.resumed", HOUR_S + 6),
        record("attempt.failed", HOUR_S + 6, 2, durationMs=(HOUR_S + 2) * 1000, failureClass="interrupted"),
        record("attempt.started", HOUR_S + 6, 3, phase="coder"),
        record("attempt.completed", HOUR_S + 10, 3, durationMs=4000),
    )
    expect(page.locator("#fix-share")).to_have_text("60% of 10.0 s, 1 retry")
    expect(page.locator(".axis span").last).to_have_text("10.0 s")
    expect(page.locator("#down")).to_contain_text("1 h 0 min in which no runplan process ran")
    expect(page.locator(".bar")).to_have_class(["bar failed", "bar lost", "bar done"])
    expect(page.locator("#processes .badge")).to_have_text("! lost")
    track = page.locator(".track").bounding_box()
    boxes = [bar.bounding_box() for bar in page.locator(".bar").all()]
    assert [round(10 * (box["x"] - track["x"]) / track["width"]) for box in boxes] == [0, 4, 6]
    assert [round(10 * box["width"] / track["width"]) for box in boxes] == [4, 2, 4]


def test_the_running_clock_leaves_out_the_time_before_a_resume(scene, page):
    scene.live.process.kill()
    scene.live.process.wait()
    # The crash is made a day old.
    records = [{**one, "ts": timestamp((time.time() - 24 * HOUR_S) * 1000)} for one in scene.project.records()]
    (scene.project.run_folder / "journal.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
    scene.project.start("resume")
    open_run(scene.project, page)
    expect(page.locator("h1")).to_contain_text("running")
    expect(page.locator("[data-task=slow] .bar")).to_have_class(["bar lost", "bar running"])
    expect(page.locator(".axis span").last).to_have_text(re.compile(r"\d\sm?s$"))
    expect(page.locator("#down")).to_contain_text("24 h")


def test_without_its_server_the_page_stands_still_and_says_so_until_it_is_back(scene, page):
    def clocks():
        return page.locator(".axis, .idle").all_inner_texts()

    page.clock.install()
    page.reload()
    expect(page.locator("h1")).to_contain_text("▶ running")
    scene.collector.process.kill()
    expect(page.locator("#link")).to_contain_text("not live")
    before = clocks()
    page.clock.run_for(5000)
    assert clocks() == before
    expect(page.locator("h1")).to_contain_text("last seen: running")
    expect(page).to_have_title(re.compile("^not live"))
    expect(page.locator(".badge.busy")).to_have_count(0)
    expect(page.get_by_role("button", name="Stop the run")).to_have_count(0)
    page.get_by_role("button", name="Pin").scroll_into_view_if_needed()
    expect(page.get_by_role("button", name="Pin")).to_be_disabled()
    expect(page.locator("#link")).to_be_in_viewport()

    scene.project.start("serve", "--port", scene.collector.url.rpartition(":")[2])
    expect(page.locator("h1")).to_contain_text("▶ running")
    expect(page.get_by_role("button", name="Stop the run")).to_be_enabled()
    assert clocks() != before


def test_a_server_that_hangs_is_not_live_either_in_the_run_the_drawer_and_the_list(scene, page):
    listing = page.context.new_page()
    listing.goto(scene.collector.url)
    expect(listing.locator("tbody .badge")).to_have_text("▶ running")
    page.goto(f"{scene.url}#task/slow")
    expect(page.locator("#text")).to_be_visible()
    scene.collector.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("dialog")).to_contain_text("not live")
        expect(listing.locator("tbody .badge")).to_contain_text("last seen: running")
    finally:
        scene.collector.process.send_signal(signal.SIGCONT)
    expect(page.locator("#link")).to_be_empty()
    expect(listing.locator("tbody .badge")).to_have_text("▶ running")


def test_an_approval_card_shows_what_the_task_and_the_run_have_spent(project, page):
    ask_for_money(project, "a", "b")
    open_run(project, page)
    expect(page.locator("#approvals .card").first.locator("dd")).to_have_text(["$1.07", "$2.14"])


def test_the_second_of_two_offers_follows_the_balance_and_its_command_works(project, page):
    live = ask_for_money(project, "a", "b")
    open_run(project, page)
    cards = page.locator("#approvals .card")
    expect(cards).to_have_count(2)
    assert run_shown(project, cards.first).returncode == 0
    expect(cards).to_have_count(1)
    expect(cards.locator("h3")).to_contain_text("asks for $0.50 more")
    assert run_shown(project, cards).returncode == 0
    assert live.finish() == 0


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_without_a_runplan_an_approval_card_gives_the_resume_step(project, page, stop):
    live = ask_for_money(project, "a")
    open_run(project, page)
    command = page.locator("#approvals .command")
    expect(command).to_contain_text("runplan approve")
    live.process.send_signal(stop)
    expect(command).to_contain_text("runplan resume")
    live.process.wait()
    resumed = project.start(*shlex.split(command.inner_text())[1:])
    expect(command).to_contain_text("runplan approve")
    assert run_shown(project, page.locator("#approvals")).returncode == 0
    assert resumed.finish() == 0


def test_an_offer_that_has_expired_or_cannot_be_seen_gives_no_command(project, page):
    ask_for_money(project, "a")
    collector = open_run(project, page)
    card = page.locator("#approvals .card")
    expect(card.locator(".command")).to_have_count(1)
    page.clock.set_fixed_time(time.time() + 2 * HOUR_S)
    expect(card).to_contain_text("This offer has expired")
    expect(card.locator(".command")).to_have_count(0)
    page.clock.set_fixed_time(time.time())
    expect(card.locator(".command")).to_have_count(1)
    collector.process.kill()
    expect(card).to_contain_text("This page is not live")
    expect(card.locator(".command")).to_have_count(0)


def test_what_a_task_waits_for_is_on_its_lane_and_in_its_drawer(scene, page):
    with scene.collector.get(f"/runs/{scene.id}/board", stream=True) as stream:
        board = json.loads(next(stream.iter_lines(chunk_size=None)).removeprefix(b"data: "))
    board["tasks"][0]["outcome"]["waitsFor"] = "a <b>lock</b>"
    body = f"data: {json.dumps(board)}\n\n"
    page.route("**/board", lambda route: route.fulfill(body=body, content_type="text/event-stream"))
    page.reload()
    expect(page.locator("#lanes .waits")).to_have_text("Waits for: a <b>lock</b>")
    expect(page.locator(".lane[data-task=slow] .badge")).to_have_text("! waiting")
    page.locator(".lane[data-task=slow] .name a").click()
    expect(page.locator("dialog .waits")).to_have_text("Waits for: a <b>lock</b>")


def waiting_command(project, name):
    """A check that says its name, and then waits to be released."""
    os.mkfifo(project.fake / name)
    return f'echo in-{name}; echo $$ > "$FAKE/{name}.pid"; read -r _ < "$FAKE/{name}"'


def test_what_a_dead_runplan_left_is_told_with_its_logs_and_ended_by_the_command_shown(project, page):
    project.plan("a", {"id": "checked", "verify": [waiting_command(project, "verify")]})
    project.agent("a", "say last-words; hold agent")
    live = project.start()
    left = [pid_in(project.fake / f"{name}.pid") for name in ("agent", "verify")]
    logs = project.run_folder / "logs"
    until(lambda: "last-words" in "".join(log.read_text() for log in logs.glob("a/*.log")))
    until(lambda: "\nin-verify" in "".join(log.read_text() for log in logs.glob("checked/*.log")))
    live.process.kill()
    live.process.wait()
    warning, stop = page.locator("#warning"), f"runplan stop {project.run_folder.name}"
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            # The pid that the journal gives for the agent is now another process's.
            journal = project.run_folder / "journal.jsonl"
            journal.write_text(journal.read_text().replace(f'"pid":{left[0]},', f'"pid":{bystander.pid},'))
            assert bystander.pid in [beat["pid"] for beat in project.records("attempt.heartbeat")]
            listing = page.context.new_page()
            listing.goto(open_run(project, page).url)
            for told in (warning, listing.locator("tbody")):
                expect(told).to_contain_text("may still be working and spending")
            expect(page.locator("main")).not_to_contain_text("is not running")
            expect(warning.locator(".command")).to_contain_text(["runplan resume", stop])
            status = project.runplan("status").stdout
            assert [text for text in ("may still be working", stop, "| last-words") if text not in status] == []
            expect(page.locator("article .tail")).to_contain_text(["last-words", "in-verify"])
            expect(page.locator("article", has_text="reply is lost")).to_have_attribute("data-task", "a")
            page.get_by_role("link", name="What did the agent do?").first.click()
            page.get_by_role("button", name="Reply").click()
            expect(page.locator("dialog p.gap")).to_contain_text("has no reply: it is lost")
            words = shlex.split(warning.locator(".command").last.inner_text())[1:]
            assert project.runplan(*words).returncode == 0
            assert [alive(pid) for pid in (*left, bystander.pid)] == [False, False, True]
        finally:
            bystander.kill()
            project.runplan("stop")
    expect(warning).to_be_empty()
    expect(page.locator("#head")).to_contain_text("No agent of this run is found at work")
    expect(listing.locator("tbody")).not_to_contain_text("may still")
    assert project.status()["warning"] is None


def test_an_open_task_shows_the_log_that_grows_until_the_reader_chooses_one(project, page):
    setup, verify, gate = (waiting_command(project, name) for name in ("setup", "verify", "gate"))
    once = f'[ -e "$FAKE/setup.pid" ] || {{ {setup}; }}'
    project.plan({"id": "a", "verify": [verify]}, settings=f"setup = [{json.dumps(once)}]\n", checks=[gate])
    project.agent("a", "say in-coder; hold coder; work; succeed")
    project.agent("a", "say in-review; hold review; succeed", seat="review")
    project.start()
    page.goto(f"{project.start('serve').url}/plans/{project.run_folder.name}#task/a")
    tab = page.locator(".tabs [aria-pressed=true]")
    for phase in ("setup", "coder", "verify"):
        expect(tab).to_have_text(f"{phase} log")
        expect(page.locator("#text")).to_contain_text(f"in-{phase}")
        project.release(phase)
    expect(tab).to_have_text("gate log")
    page.reload()
    expect(tab).to_have_text("gate log")
    page.get_by_role("button", name="coder log").click()
    project.release("gate")
    expect(page.get_by_role("button", name="review log")).to_be_visible()
    expect(tab).to_have_text("coder log")


def test_a_run_that_waits_says_so_and_a_stop_by_keyboard_is_no_failure(project, page):
    project.plan("busy", *({"id": task, "requires_decision": "May I?"} for task in ("asks", "refused")))
    project.agent("busy", "hold agent; work; succeed")
    live = project.start()
    collector = open_run(project, page)
    listing = page.context.new_page()
    listing.goto(collector.url)
    badges = [page.locator("h1 .badge"), listing.locator("tbody .badge")]
    for shown in badges:
        expect(shown).to_have_text(["▶ running", "! waiting for approval"])
    assert project.runplan("approve", "--revoke", f"{project.run_folder.name}.a2").returncode == 0
    expect(page.locator("#approvals .card").last).to_contain_text("cannot be approved: a person revoked it")
    project.release("agent")
    for shown in badges:
        expect(shown).to_have_text(["! waiting for approval"])
    expect(listing.locator("tbody .waits")).to_have_text("Waits for an approval: asks")

    page.get_by_role("button", name="Stop the run").focus()
    for key in ("Enter", "Tab", "Escape", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert live.finish() == 1
    for shown in badges:
        expect(shown).to_have_text(["■ stopped"])
    expect(page.locator(":focus")).to_have_text("Stopped.")
    expect(page.locator("#head")).to_contain_text("interrupted by the Stop button on its page")
    assert project.status()["status"] == collector.get("/runs").json()[0]["status"] == "failed"


def test_an_offer_ends_in_the_readers_time_zone_and_stays_when_it_has_expired(project, browser):
    project.plan("a", settings="budget_usd = 0.005\n[money]\nbalance_usd = 1\nceiling_usd = 1\nexpiry_s = 0.2\n")
    project.agent("a", """work; succeed '"total_cost_usd": 0.0056'""")
    assert project.run().stdout.endswith("spent $0.0056\n")
    assert "task a has no approval: it expired" in project.runplan("status").stdout
    (project.run_folder / "journal.jsonl").write_text(
        "".join(json.dumps(one) + "\n" for one in with_usage_limit(project.records()))
    )
    with watched_page(browser, "Asia/Tokyo") as page:
        open_run(project, page)
        card = page.locator("#approvals .card")
        expect(card).to_contain_text(re.compile(r"This offer has expired.* It ended .* GMT\+9\."))
        expect(card.locator(".command")).to_have_count(0)
        expect(page.locator("#head")).to_contain_text(re.compile(r"resets Mar 4, 2027, 7:00:00\sPM GMT\+9"))
        text = page.locator("main").inner_text()
        assert set(re.findall(r"\$\d[\d.]*", text)) == {"$0.0056", "$0.005"}
        assert not re.search(r"\d\dT\d\d:|UTC", text)


def with_usage_limit(records):
    limit = {"kind": "usage.limited", "taskId": "a", "agent": "claude", "resets": "2027-03-04T10:00:00.000Z"}
    return [*records[:-1], limit, records[-1]]


def test_retries_are_counted_as_a_user_would_and_a_long_id_leaves_rows_readable(project, page):
    task = "x" * 64
    records = []
    for number, (rung, action) in enumerate([(None, "backoff"), (2, "retry"), (3, "rebind"), (4, "quarantine")], 1):
        why = "the same agent may mend agent-error once it sees why"
        records += [
            record("attempt.started", number, number, phase="coder"),
            record("attempt.heartbeat", number, number, pid=7),
            record("attempt.failed", number + 1, number, durationMs=1000, failureClass="agent-error"),
            *([record("fix.rung", number + 1, number, rung=rung, action=action)] if rung else []),
            record("decision", number + 1, number, rung=rung, action=action, why=why),
        ]
    page.set_viewport_size({"width": 360, "height": 700})
    show_journal(project, page, *({**one, "taskId": task, "seq": seq} for seq, one in enumerate(records, 1)))
    expect(page.locator("#fix-share")).to_have_text("75% of 4.0 s, 3 retries")
    expect(page.locator(".bar")).to_have_text(["✕ coder", "✕ coder, fix 1", "✕ coder, fix 2", "✕ coder, fix 3"])
    expect(page.locator("#decisions td[data-label=Retry]")).to_have_text(["\N{EN DASH}", "3", "2", "1"])
    for width in (360, 700):
        page.set_viewport_size({"width": width, "height": 700})
        assert not overflows(page)
        assert page.locator(".scroll").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")
        assert max(row.bounding_box()["height"] for row in page.locator("tbody tr").all()) < 200


def test_an_address_that_shows_no_run_says_why_and_does_not_keep_loading(project, page):
    (folder := project.root / ".runplan" / "damaged").mkdir(parents=True)
    (folder / "journal.jsonl").write_text("no record\n")
    url = project.start("serve").url
    page.goto(f"{url}/plans/damaged/")
    expect(page.locator("main")).to_contain_text(re.compile("cannot be shown.*not a journal record.*Restore"))
    for name in ("a/b", "%E0", "-", "nope"):
        page.goto(f"{url}/plans/{name}")
        expect(page.locator("main")).to_contain_text(f"No such runThere is no run {name} in")
        expect(page.locator("#link")).to_be_empty()
    (folder / "journal.jsonl").write_text(json.dumps(record("attempt.started", 0, 1)) + "\n")
    folder.rename(folder.with_name("nope"))
    expect(page.locator("h1")).to_contain_text("Run nope")

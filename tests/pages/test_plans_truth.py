"""/plans says only what is so: of a dead engine, of a server that has gone, and of what waits for a person."""

import json
import re
import shlex
import signal
import time

import pytest
from playwright.sync_api import expect

from canary.engine.core.text import timestamp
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


def test_the_agent_of_a_dead_engine_is_lost_however_long_it_has_been_silent(project, page):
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
    expect(page.locator("#fix-share")).to_have_text("60% of 10.0 s, 1 rung")
    expect(page.locator(".axis span").last).to_have_text("10.0 s")
    expect(page.locator("#down")).to_contain_text("1 h 0 min in which no engine ran")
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
def test_without_an_engine_an_approval_card_gives_the_resume_step(project, page, stop):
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

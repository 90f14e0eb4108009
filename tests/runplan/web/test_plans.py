"""/plans in real Chromium, against a live run whose stubs are on hold."""

import re
import signal

import pytest
from playwright.sync_api import expect

from support.browser import overflows
from support.plans_page import HOSTILE, show_journal


def test_a_block_is_pushed_with_class_cause_tail_and_next_steps_and_stays_text(scene, page):
    assert f"to watch it in a browser: runplan serve --dir '{scene.project.root}/.runplan'" in scene.live.printed
    requests = len(page.urls)
    scene.fail_doomed(page)
    card = page.locator("article[data-task=doomed]")
    for part, text in (
        (".badge", "✕ agent-error"),
        (".cause", f"{HOSTILE} {scene.stubs.causes['doomed']}"),
        (".tail", HOSTILE),
    ):
        expect(card.locator(part)).to_contain_text(text)
    expect(card.locator("li").last).to_contain_text(f"runplan resume {scene.id} --retry doomed")
    expect(page.locator("h1")).to_contain_text("running")
    assert (len(page.urls), page.locator("main img, article b").count()) == (requests, 0)
    assert page.locator("article").evaluate_all("all => all.map(one => one.dataset.task)") == [
        "doomed",
        "gated",
        "needs",
    ]
    assert card.bounding_box()["y"] < page.locator("#lanes").bounding_box()["y"]
    policy = scene.collector.get("/plans").headers["content-security-policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)


def test_a_reconnect_and_a_late_join_show_the_same_as_staying(scene, page):
    port = scene.collector.url.rpartition(":")[2]
    scene.collector.process.kill()
    expect(page.locator("#link")).to_contain_text("not live")
    scene.stubs.release("doomed")
    scene.live.expect("task needs blocked")
    scene.project.start("serve", "--port", port)
    expect(page.locator("article")).to_have_count(3)
    expect(page.locator("#link")).to_be_empty()
    stayed = [page.locator(part).inner_text() for part in ("#blocked", "#decisions", "#usage")]
    page.reload()
    expect(page.locator("article")).to_have_count(3)
    assert [page.locator(part).inner_text() for part in ("#blocked", "#decisions", "#usage")] == stayed
    assert page.locator("#decisions tbody tr").count() == len(scene.project.records("decision"))


def test_an_attempt_has_a_link_a_following_transcript_its_prompt_and_its_tools(scene, page):
    page.goto(f"{scene.url}#attempt/{scene.id}.slow.1")
    drawer, text = page.locator("dialog"), page.locator("#text")
    expect(text).to_contain_text("I have 2 tools from docs")
    expect(drawer.locator("meter")).to_have_count(0)  # Neither number is known yet.
    scene.stubs.release("slow")
    expect(text).to_contain_text("Second line")
    assert text.inner_text().count("I have 2 tools") == 1
    drawer.locator(".server summary").click()
    expect(drawer.locator(".server code")).to_have_text(["tool_001", "tool_002"])
    drawer.get_by_role("button", name="Prompt").click()
    expect(text).to_contain_text("# Task slow")
    scene.stubs.release("slow")
    expect(drawer.locator("meter")).to_have_attribute("max", "200000")
    expect(drawer.locator("meter")).to_have_attribute("value", "150")
    drawer.get_by_role("button", name="Reply").click()
    expect(text).to_contain_text("STATUS: done")


def test_the_keyboard_reaches_a_tasks_logs_and_its_gate_evidence(scene, page):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        return pytest.fail(f"the keyboard cannot reach {text}")

    tab_to("gated")
    expect(page.locator("#text")).to_contain_text("unused import")
    tab_to("coder log")
    expect(page.locator("#text")).to_contain_text("[tool] Write")
    tab_to("gate")
    expect(page.locator("dialog tbody tr")).to_contain_text(["✓ passed", "✕ failed"])
    expect(page.locator("dialog li")).to_contain_text("unused import")
    page.keyboard.press("Escape")
    expect(page).to_have_url(scene.url)


def test_lanes_show_parallel_tasks_side_by_side_and_retries_one_after_another(project, page):
    def record(seq, kind, second, task, number, **more):
        stamp = f"2027-03-04T10:00:{second:02d}.000Z"
        return {"seq": seq, "kind": kind, "ts": stamp, "taskId": task, "attemptId": f"old.{task}.{number}", **more}

    show_journal(
        project,
        page,
        record(1, "attempt.started", 0, "a", 1, phase="coder"),
        record(2, "attempt.started", 2, "b", 1, phase="coder"),
        record(3, "attempt.failed", 4, "a", 1, durationMs=4000, failureClass="agent-error", contextTokens=5),
        record(4, "fix.rung", 4, "a", 1, rung=1),
        record(5, "attempt.started", 5, "a", 2, phase="coder"),
        record(6, "attempt.completed", 8, "b", 1, durationMs=6000),
        record(7, "verify.retry", 8, "b", 1),  # Not a retry of the task, so no part of the fix loop.
        record(8, "attempt.completed", 10, "a", 2, durationMs=5000),
    )
    expect(page.locator("#fix-share")).to_have_text(re.compile(r"^33% of 15.0\ss, 1 retry$"))
    track = page.locator(".track").first.bounding_box()
    boxes = [bar.bounding_box() for bar in page.locator(".bar").all()]
    spans = [
        (round(10 * (box["x"] - track["x"]) / track["width"]), round(10 * box["width"] / track["width"]))
        for box in boxes
    ]
    assert (spans, boxes[0]["y"] == boxes[1]["y"] != boxes[2]["y"]) == ([(0, 4), (5, 5), (2, 6)], True)
    expect(page.locator(".bar")).to_have_text(["✕ coder", "✓ coder, fix 1", "✓ coder"])
    page.locator(".bar").first.click()
    expect(page.locator("dialog time")).to_have_text(re.compile(r"Mar 4, 2027, 10:00:00\sAM"))
    expect(page.locator("dialog meter")).to_have_count(0)  # Only one of its two numbers is known.


def test_a_legacy_run_says_not_recorded_and_never_1970_or_zero(project, page):
    kinds = ("attempt.started", "attempt.failed", "task.quarantined")
    show_journal(project, page, *({"kind": kind, "task": "t1"} for kind in kinds))
    expect(page.locator("#decisions")).to_contain_text("No decisions are recorded.")
    expect(page.locator("#control")).to_have_text("Its runplan process has died.")
    expect(page.locator("#totals dd")).to_have_text(["not recorded"] * 6)
    page.locator(".untimed a").click()
    expect(page.locator("dialog dd").first).to_have_text("not recorded")
    assert not re.search(r"1970|NaN|undefined|null|\b0\sms|\$0", page.locator("body").inner_text())


def test_decisions_and_processes_come_from_the_records_and_the_idle_timer_from_last_activity(scene, page):
    expect(page.locator("#decisions tbody tr").last).to_contain_text("the same agent may mend gate-failed")
    expect(page.locator("#decisions")).not_to_contain_text("No decisions")
    row, beat = (
        page.locator("#processes tr", has_text="doomed"),
        scene.project.records("attempt.heartbeat", "doomed")[-1],
    )
    expect(row).to_contain_text(str(beat["pid"]))
    scene.live.process.send_signal(signal.SIGSTOP)  # Suspended, it can send no newer heartbeat.
    try:
        since = int(row.locator(".idle").get_attribute("data-since"))
        stamps = {one["lastActivity"] for one in scene.project.records("attempt.heartbeat", "doomed")}
        assert page.evaluate("ms => new Date(ms).toISOString()", since) in stamps
        page.clock.set_fixed_time((since + 125_000) / 1000)
        expect(row.locator(".idle")).to_have_text(re.compile(r"2\smin 5\ss"))
    finally:
        scene.live.process.send_signal(signal.SIGCONT)


def test_a_run_is_stopped_only_where_it_can_be_and_notes_reach_viewers(scene, page):
    page.get_by_label("Note").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator("#notes li")).to_contain_text(f"viewer:anonymous: {HOSTILE}")
    page.get_by_role("button", name="Stop the run").click()
    assert scene.project.records("run.interrupted") == []
    page.get_by_role("button", name="Really stop").click()
    expect(page.locator("#control")).to_have_text("Stopped.")
    expect(page.locator("article[data-task=slow] .badge")).to_contain_text("interrupted")
    expect(page.locator("form")).to_be_hidden()


def test_a_crashed_run_reads_as_failed_in_the_page_and_the_list_until_it_is_resumed(scene, page):
    listing = page.context.new_page()
    listing.goto(scene.collector.url)
    expect(listing.locator("tbody .badge")).to_have_text("▶ running")
    scene.live.process.kill()
    expect(listing.locator("tbody .badge")).to_have_text("✕ failed")
    expect(page.locator("#head")).to_contain_text("runplan died")
    expect(page.locator(".command").first).to_contain_text(f"runplan resume {scene.id}")
    expect(page.locator(".bar.running")).to_have_count(0)
    expect(page.locator(".bar.lost")).to_have_count(2)
    scene.project.start("resume")
    expect(page.locator("h1")).to_contain_text("running")
    expect(page.locator("article[data-task=slow]")).to_have_count(0)


def test_a_spend_proposal_shows_the_command_that_approves_it(project, page):
    project.plan("a", settings="budget_usd = 1\n[money]\nbalance_usd = 5\nceiling_usd = 2\n")
    project.agent("a", """work; succeed '"total_cost_usd": 1.5'""")
    project.start().expect("waits for a person")
    page.goto(f"{project.start('serve').url}/plans/{project.run_folder.name}")
    expect(page.locator("#approvals h3")).to_contain_text("a asks for $1.00 more")
    assert page.locator("#notes").inner_text() == ""  # The live window is off.
    assert project.runplan("approve", page.locator("#approvals pre").inner_text().split()[2]).returncode == 0
    expect(page.locator("h1")).to_contain_text("success")
    expect(page.locator("#approvals")).to_be_empty()


def test_both_themes_fit_a_phone(scene, page):
    scene.fail_doomed(page)
    page.set_viewport_size({"width": 360, "height": 700})
    colours = []
    for _ in range(2):
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert not overflows(page)
        page.get_by_role("button", name="Switch theme").click()
    assert colours[0] != colours[1]

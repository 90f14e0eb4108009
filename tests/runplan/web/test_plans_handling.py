"""/plans under a reader's hands: double clicks, the keyboard, tabs that are opened early, and selections."""

from playwright.sync_api import expect

from support.browser import copy_by_keyboard, select, selected


def posts_of(page):
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url.rpartition("/")[2]))
    return posts


def open_log(scene, page, text):
    """The log of a task that has ended, so that only the test writes to it."""
    (log,) = (scene.project.run_folder / "logs" / "gated").glob("001-coder.log")
    log.write_text(text)
    page.goto(f"{scene.url}#attempt/{scene.id}.gated.1")
    return log


def append(log, text):
    with log.open("a") as file:
        file.write(text)


def test_neither_a_double_click_nor_a_second_press_confirms_a_stop(scene, page):
    posts, stop = posts_of(page), page.get_by_role("button", name="Stop the run")
    stop.dblclick()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Keep it running").click()
    expect(stop).to_be_focused()
    assert (posts, scene.project.records("run.interrupted")) == ([], [])
    stop.click()
    page.get_by_role("button", name="Really stop").dblclick()
    expect(page.locator("#control")).to_have_text("Stopped.")
    assert posts == ["stop?from=page"]


def test_a_double_click_or_a_second_enter_pins_one_note(scene, page):
    posts, held, note = posts_of(page), [], page.get_by_label("Note")
    page.route("**/annotate", lambda route: held.append(route))
    with page.expect_request("**/annotate"):
        note.fill("once")
        page.get_by_role("button", name="Pin").dblclick()
    note.press("Enter")
    held[0].continue_()
    expect(note).to_have_value("")
    expect(page.locator("#notes li")).to_have_count(1)
    assert posts == ["annotate"]


def test_a_note_that_is_sent_again_because_its_answer_was_lost_is_pinned_once(scene, page):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/annotate", lose_the_answer, times=1)
    note = page.get_by_label("Note")
    note.fill("once")
    note.press("Enter")
    expect(page.locator("form [role=alert]")).not_to_be_empty()
    note.press("Enter")
    expect(note).to_have_value("")
    assert len(scene.project.records("note.added")) == 1


def test_a_double_click_switches_the_theme_once_and_leaves_a_drawer_open(scene, page):
    page.get_by_role("button", name="Switch theme").dblclick()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.locator(".lane[data-task=gated] .name a").click()
    expect(page.locator("dialog")).to_be_visible()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.locator("dialog").is_visible()


def test_every_command_is_copied_by_keyboard(scene, page):
    commands = page.locator(".command").all()
    assert commands
    for command in commands:
        assert copy_by_keyboard(page, command) == command.inner_text()
    page.goto(f"{scene.url}#task/gated")
    command = page.locator("dialog .command").first
    assert copy_by_keyboard(page, command) == command.inner_text()


def test_a_reply_tab_that_was_opened_early_fills_when_the_agent_ends(scene, page):
    page.goto(f"{scene.url}#attempt/{scene.id}.slow.1")
    scene.stubs.release("slow")
    expect(page.locator("#text")).to_contain_text("Second line")
    page.get_by_role("button", name="Reply").click()
    expect(page.locator("dialog p.gap")).to_be_visible()
    scene.stubs.release("slow")
    expect(page.locator("#text")).to_contain_text("STATUS: done")


def test_a_tab_that_was_opened_without_the_server_fills_when_it_is_back(scene, page):
    page.goto(f"{scene.url}#attempt/{scene.id}.slow.1")
    expect(page.locator("#text")).not_to_be_empty()
    scene.collector.process.kill()
    expect(page.locator("#link")).to_contain_text("not live")
    page.get_by_role("button", name="Prompt").click()
    expect(page.locator("dialog p.gap")).to_be_visible()
    scene.project.start("serve", "--port", scene.collector.url.rpartition(":")[2])
    expect(page.locator("#text")).to_contain_text("# Task slow")


def test_a_task_has_a_tab_for_each_log_that_exists_from_when_it_does(scene, page):
    page.goto(f"{scene.url}#task/slow")
    expect(page.locator(".tabs button")).to_have_text(["coder log"])
    (scene.project.run_folder / "logs" / "slow" / "002-land.log").write_text("no record speaks of this")
    page.get_by_role("button", name="land log").click()
    expect(page.locator("#text")).to_have_text("no record speaks of this")


def test_a_selection_in_a_long_log_survives_new_lines_a_flood_and_a_reconnect(scene, page):
    flood, text = "a line of the log\n" * 15_000, page.locator("#text")
    log = open_log(scene, page, flood + "the cause\n")
    expect(text).to_contain_text("is left out")
    select(text, "the cause")
    for number, more in enumerate(("", flood, flood)):
        append(log, f"{more}news {number}\n")
        expect(text).to_contain_text(f"news {number}")
        assert selected(page) == "the cause"
    scene.collector.process.kill()
    expect(page.locator("#link")).to_contain_text("not live")
    append(log, "meanwhile\n")
    scene.project.start("serve", "--port", scene.collector.url.rpartition(":")[2])
    expect(text).to_contain_text("meanwhile")
    assert (selected(page), text.text_content().count("news 2")) == ("the cause", 1)

    page.evaluate("getSelection().removeAllRanges()")
    append(log, "the end\n")
    expect(text).to_contain_text("the end")
    assert len(text.text_content()) < len(flood)


def test_news_of_other_tasks_keeps_the_readers_selection_and_focus(scene, page):
    card = page.locator("article[data-task=gated]")
    link = page.locator("#decisions a").last
    link.focus()
    select(card.locator(".tail"), "unused import")
    scene.fail_doomed(page)
    assert selected(page) == "unused import"
    expect(link).to_be_focused()


def test_news_of_an_attempt_leaves_its_list_of_tools_open(scene, page):
    page.goto(f"{scene.url}#attempt/{scene.id}.slow.1")
    page.locator(".server summary").click()
    scene.stubs.release("slow")
    expect(page.locator("#text")).to_contain_text("Second line")
    scene.stubs.release("slow")
    expect(page.locator("dialog meter")).to_be_visible()
    expect(page.locator(".server code").first).to_be_visible()

"""The HTML report in real Chromium, opened as a file; and the one set of tokens that both pages use."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.browser import copy_by_keyboard, overflows, selected
from support.common import ROOT, canary, loop_profile

LOOP = ROOT / "examples/loop/canary.toml"


def report(page, folder, *args):
    canary(*args, "--html", "r.html", cwd=folder)
    page.goto((folder / "r.html").as_uri())


def test_a_late_block_is_seen_to_be_late(page, tmp_path):
    report(page, tmp_path, "run", "all-succeed", "quarantine-live", "--engine", "missing-flush", "--io", "pipe")
    expect(page.locator(".defect")).to_contain_text("why t2 failed was shown only after the run had gone on")
    expect(page.locator("#matrix tbody th")).to_have_text(
        ["quarantine-live [pipe, claude]", "all-succeed [pipe, claude]"]
    )
    expect(page.locator("#matrix td[title='failure-live: fail']")).to_have_text("✕")
    case = page.locator(".case").first
    rows = case.locator(".timeline tr").all_inner_texts()
    order = [
        next(n for n, row in enumerate(rows) if text in row)
        for text in ("task.quarantined", "the hold ends", "t2 blocked")
    ]
    assert (order == sorted(order), "late" in rows[order[2]]) == (True, True)
    assert {row.split("\t")[1] for row in rows} == {"stub", "hold", "screen", "journal"}
    expect(case.locator("pre.screen")).to_have_text("[the screen was empty]")
    assert canary(*case.locator(".command").inner_text().split()[1:], cwd=tmp_path).returncode == 1

    page.get_by_role("link", name="all-succeed").press("Enter")
    expect(page.locator(".case").last.locator(".timeline")).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    assert (overflows(page), [url for url in page.urls if not url.endswith("r.html")]) == (False, [])


def test_a_false_claim_is_shown_with_its_line_of_source_and_marked_on_the_timeline(page, tmp_path):
    report(page, tmp_path, "run", "failure-between-successes", "--engine", LOOP, "--io", "pipe")
    card = page.locator(".defect").first
    expect(card).to_contain_text("it reported call 2 as done")
    expect(card.locator(".place")).to_have_text("loop.sh:7 where that is printed")
    expect(card.locator(".source")).to_have_text('echo "Iteration $i complete."')
    expect(page.locator(".timeline .screen.marked")).to_contain_text(["untrue Iteration 2 complete."])
    expect(page.locator(".timeline .stub.marked").last).to_contain_text("call 2 ends")
    expect(page.locator("#words + div dt").filter(has_text=re.compile("^(Call|Marker)$"))).to_have_count(2)
    expect(page.locator("main")).not_to_contain_text("declare")


def test_a_link_opens_its_case_a_second_time_and_an_orphan_has_evidence(page, tmp_path):
    report(page, tmp_path, "run", "sigterm-with-work-left", "--engine", LOOP, "--io", "pipe")
    card, case = page.locator(".defect", has_text="agent-outlives-harness"), page.locator(".case")
    expect(card.locator("pre").first).to_contain_text("the harness got sigterm")
    for _ in range(2):
        card.get_by_role("link").first.click()
        expect(case.locator(".timeline")).to_be_visible()
        case.locator("summary").first.click()
        expect(case.locator(".timeline")).to_be_hidden()


def test_lines_with_no_record_are_listed_and_an_agents_markup_stays_text(page, tmp_path):
    report(page, tmp_path, "run", "title-escape", "--engine", "journal-at-exit", "--io", "pipe")
    expect(page.locator(".unrecorded")).to_contain_text("in <script>x</script>")
    expect(page.locator(".timeline .journal.marked").first).to_contain_text("late")
    assert page.locator("script").count() == 1
    before = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="Switch theme").click()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != before


def test_the_simulator_reports_its_finds_the_same_way(page, tmp_path):
    report(page, tmp_path, "sim", "--seeds", "43", "--engine", "rung-without-key")
    expect(page.locator(".defect")).to_contain_text("climbed rung 1 twice")
    expect(page.locator(".timeline .journal", has_text="fix.rung").nth(1)).to_be_visible()


def test_what_failed_comes_first_and_is_on_screen_at_any_width(page, tmp_path):
    report(page, tmp_path, "run", "all-succeed", "title-escape", "--engine", "journal-at-exit", "--io", "pipe")
    failed = page.locator("#matrix td.bad").first
    check = failed.get_attribute("title").partition(":")[0]
    expect(page.locator("#matrix thead th").nth(1)).to_have_text(check)
    expect(page.locator(".case").first.locator("li").first).to_contain_text(f"✕ {check}")
    for width in (1100, 780, 360):
        page.set_viewport_size({"width": width, "height": 700})
        for cell in page.locator("#matrix td.bad").all():
            box = cell.bounding_box()
            assert 0 < box["x"] < box["x"] + box["width"] < width
        assert not overflows(page)
    assert check in failed.evaluate("cell => getComputedStyle(cell, '::after').content")
    expect(page.locator("#matrix td.good:visible")).to_have_count(0)
    expect(page.locator(".defect h3").first).to_be_in_viewport()


@pytest.mark.parametrize("has_clipboard_api", [True, False])
def test_a_command_is_copied_by_keyboard(page, tmp_path, has_clipboard_api):
    if not has_clipboard_api:
        page.add_init_script("delete Navigator.prototype.clipboard")
    report(page, tmp_path, "sim", "--seeds", "43", "--engine", "rung-without-key")
    command = page.locator(".command").first
    assert copy_by_keyboard(page, command) == command.inner_text()
    assert page.locator(".command").count() == page.locator(".copy").count()


def test_where_the_page_may_not_copy_the_command_is_left_selected(page, tmp_path):
    page.add_init_script("delete Navigator.prototype.clipboard; document.execCommand = () => false")
    report(page, tmp_path, "sim", "--seeds", "43", "--engine", "rung-without-key")
    page.locator(".copy").first.press("Enter")
    expect(page.locator(".copy").first).to_contain_text("Selected")
    assert selected(page).strip() == page.locator(".command").first.inner_text()


def test_hold_sentinel_and_grace_are_explained_where_they_are_met(page, tmp_path):
    report(page, tmp_path, "run", "quarantine-live", "--engine", "missing-flush", "--io", "pipe")
    expect(page.locator(".defect dt")).to_have_text(["Hold"])
    expect(page.locator(".defect dd")).to_contain_text("keeps one stand-in agent waiting")
    expect(page.locator(".case dt:visible")).to_have_text(["Grace", "Hold", "Marker", "Sentinel"])
    page.get_by_role("link", name="the words used here").click()
    expect(page.locator("#words + div dt", has_text="Stub")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("last_step", "ending"),
    [("exit 7", "the harness exited with code 7"), ("kill -9 $$", "the harness was ended by signal 9")],
)
def test_the_timeline_ends_with_the_exit_code(page, tmp_path, last_step, ending):
    (tmp_path / "p.toml").write_text("version = 1\n" + loop_profile(f"echo go | claude -p > /dev/null; {last_step}"))
    (tmp_path / "s.toml").write_text('version = 1\nsentinel = false\n[[task]]\nid = "a"\n')
    report(page, tmp_path, "run", "s.toml", "--engine", "p.toml", "--io", "pipe")
    expect(page.locator(".timeline tr").last).to_contain_text(ending)
    expect(page.locator(".ending")).to_contain_text(ending)


def test_the_headline_says_how_much_was_not_tested(page, tmp_path):
    report(page, tmp_path, "run", "all-succeed", "--engine", "reference", "--io", "pipe", "--json", "r.json")
    (case,) = json.loads((tmp_path / "r.json").read_text())["results"]
    skipped = [one["check"] for one in case["checks"] if one["verdict"] == "skip"]
    expect(page.locator("h1")).to_contain_text(f"0 failed; {len(skipped)} of {len(case['checks'])} checks not tested")
    page.get_by_role("link", name="what was not tested").click()
    expect(page.locator("#untested li > code:first-child:visible")).to_have_text(skipped)


def luminance(colour):
    parts = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("theme", [0, 1], ids=["light", "dark"])
def test_only_the_tokens_name_colours_and_their_text_meets_wcag_aa(theme):
    found = re.findall(r"--([\w-]+): light-dark\((#\w{6}), (#\w{6})\)", (ROOT / "canary" / "theme.css").read_text())
    tokens = {name: luminance(colours[theme]) + 0.05 for name, *colours in found}
    for ink in ("text", "quiet", "link", "bad", "warn", "good"):
        for ground in ("page", "card", "well", "bad-wash", "warn-wash", "good-wash", "busy-wash"):
            assert max(tokens[ink] / tokens[ground], tokens[ground] / tokens[ink]) >= 4.5, (ink, ground)
    others = [path for path in (ROOT / "canary").rglob("*.css") if path.name != "theme.css"]
    assert others
    assert [
        path.name for path in others if re.search(r":[^;{}]*(#[0-9a-f]{3}|rgb|hsl)[^{]*[;}]", path.read_text())
    ] == []


def test_half_a_surrogate_pair_in_a_journal_breaks_no_report(tmp_path):
    script = r"""printf '%s\n' '{"said": "\ud83d", "n": NaN}' > j.jsonl; echo go | claude -p > /dev/null"""
    profile = loop_profile(script, '[journal]\npath = "j.jsonl"\nformat = "jsonl"\ntask_id = "said"')
    (tmp_path / "p.toml").write_text("version = 1\n" + profile)
    (tmp_path / "s.toml").write_text('version = 1\nsentinel = false\n[[task]]\nid = "a"\n')
    assert (
        canary("run", "s.toml", "--engine", "p.toml", "--io", "pipe", "--html", "r.html", cwd=tmp_path).returncode == 0
    )
    assert "\\ud83d" in (tmp_path / "r.html").read_text()

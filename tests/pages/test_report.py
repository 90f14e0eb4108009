"""The HTML report in real Chromium, opened as a file; and the one set of tokens that both pages use."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import overflows
from support.common import ROOT, canary, loop_profile


def report(page, folder, *args):
    canary(*args, "--html", "r.html", cwd=folder)
    page.goto((folder / "r.html").as_uri())


def test_a_late_block_is_seen_to_be_late(page, tmp_path):
    report(page, tmp_path, "run", "all-succeed", "quarantine-live", "--engine", "missing-flush", "--io", "pipe")
    expect(page.locator(".defect")).to_contain_text("the cause of t2 was shown only after the hold ended")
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

"""/plans in Chromium: how fast a long run opens and answers, and how soon a record is on the page."""

import functools
import os
import re
import shutil
import subprocess
import time
from datetime import datetime
from pathlib import Path

import msgspec
from playwright.sync_api import Browser, sync_playwright

from benchmarks.common import RUNPLAN, collector, long_journal, median_and_p99, medians_ms, project, scratch

WATCH = """window.seen = {};
new MutationObserver(() => {
  for (const name of document.querySelectorAll(".name:has(.bad) a")) seen[name.textContent] ??= Date.now();
}).observe(document, { subtree: true, childList: true });"""


def opening(browser: Browser, folder: Path, tasks: int, events: int) -> None:
    journal = long_journal(folder, tasks, events)
    with collector(journal.parents[2]) as url:
        page = browser.new_page()
        page.goto(f"{url}/static/main.js")  # The browser is warm, and the journal is not folded yet.
        began = time.perf_counter()
        page.goto(f"{url}/plans/{journal.parent.name}")
        page.wait_for_selector("main[data-seq] .bar")
        opened = time.perf_counter() - began
        acts = ('location.hash = location.hash ? "" : "task/t7"', "scrollBy(0, 900)")
        scripts = (f"async () => {{ {act}; {'await new Promise(requestAnimationFrame);' * 2} }}" for act in acts)
        drawer, scrolled = medians_ms(9, *(functools.partial(page.evaluate, script) for script in scripts))
        print(f"{tasks} tasks, {events} events: opens in {opened:.2f} s")
        print(f"  two frames after the drawer opens or closes: {drawer:.0f} ms; after a scroll: {scrolled:.0f} ms")
        page.close()


def record_to_page(browser: Browser, folder: Path) -> None:
    os.mkfifo(gate := folder / "gate")
    root = project(folder, f'[ "$RUNPLAN_TASK_ID" = t0 ] && read _ < {gate}; sleep 0.1; exit 1', 60)
    with (
        subprocess.Popen([*RUNPLAN, "run", "plan.jsonl"], cwd=root, stdout=subprocess.PIPE, text=True) as runplan,
        collector(root) as url,
    ):
        assert runplan.stdout
        run_id = runplan.stdout.readline().split()[1]
        page = browser.new_page()
        page.add_init_script(WATCH)
        page.goto(f"{url}/plans/{run_id}")
        page.wait_for_selector("main[data-seq]")
        gate.write_text("go\n")
        runplan.communicate()
        page.wait_for_selector("h1 .bad")
        seen = page.evaluate("seen")
    lines = re.findall(r'.*"task.quarantined".*', (root / ".runplan" / run_id / "journal.jsonl").read_text())
    written = {r["taskId"]: datetime.fromisoformat(r["ts"]).timestamp() * 1000 for r in map(msgspec.json.decode, lines)}
    print(f"record to page: {median_and_p99([seen[task] - at_ms for task, at_ms in written.items()])}")


def main() -> None:
    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        print("not measured: no chromium on PATH")
        return
    with sync_playwright() as playwright, scratch() as folder:
        browser = playwright.chromium.launch(executable_path=program)
        opening(browser, folder, 50, 10_000)
        opening(browser, folder, 500, 100_000)
        record_to_page(browser, folder)

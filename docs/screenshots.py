"""Takes the README's pictures from real runs. Given a folder, it puts more views there, to look them over."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from canary.execution.cases import open_stubs

BIN = Path(sys.executable).parent

PLAN = """{"type": "task", "id": "schema", "desc": "Add the table.", "verify": "test -s schema.txt"}
{"type": "task", "id": "importer", "desc": "Import CSV.", "verify": "cat tests.log; ! grep -q FAILED tests.log"}
{"type": "task", "id": "api", "desc": "Serve it.", "deps": ["schema"], "verify": "test -s api.txt"}
{"type": "task", "id": "docs", "desc": "Document it.", "verify": "test -s docs.txt"}
"""
SCENARIO = """version = 1
[[task]]
id = "schema"
match = "^# Task schema"
steps = [{ say = "Adding the column" }, { sleep = 0.7 }]
when = [{ attempt = 1, steps = [{ sleep = 0.8 }, { fail = "overload" }] }]
[[task]]
id = "importer"
match = "^# Task importer"
steps = [
  { say = "Writing the reader" },
  { sleep = 1.1 },
  { write = "tests.log", text = "test_header PASSED\\ntest_totals FAILED: expected 1204, got 1203\\n" },
]
[[task]]
id = "api"
match = "^# Task api"
steps = [{ sleep = 0.9 }]
[[task]]
id = "docs"
match = "^# Task docs"
steps = [{ say = "Reading the manual" }, { hold = true }]
"""


def shoot(browser: Browser, url: str, ready: str, name: str, more: Path | None) -> None:
    views = [(Path(__file__).parent / "images" / f"{name}.png", "light", 1100, False)] * ("-" not in name)
    if more:
        views += [
            (more / f"{name}-{theme}-{width}.png", theme, width, True)
            for theme, width in (("dark", 1100), ("light", 390))
        ]
    for path, theme, width, whole in views:
        page = browser.new_page(viewport={"width": width, "height": 1240 if name == "report" else 800})
        page.emulate_media(color_scheme="dark" if theme == "dark" else "light")
        page.goto(url)
        page.wait_for_selector(ready)
        page.screenshot(path=path, full_page=whole and "-" not in name)
        page.close()


def main() -> None:
    more = Path(sys.argv[1]).absolute() if sys.argv[1:] else None
    with tempfile.TemporaryDirectory(prefix="app-") as folder, sync_playwright() as playwright:
        os.chdir(folder)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        run = [str(BIN / "canary"), "run", "quarantine-live", "--engine", "missing-flush", "--html", "report.html"]
        subprocess.run(run, capture_output=True, check=False)
        shoot(browser, Path("report.html").absolute().as_uri(), "#matrix", "report", more)

        shutil.rmtree(".canary")  # Or a failed check would name these ignored files in its hint.
        Path("plan.jsonl").write_text(PLAN)
        Path("story.toml").write_text(SCENARIO)
        Path("runplan.toml").write_text("review = false\n")
        subprocess.run(
            "git init -q && git -c user.name=U -c user.email=u@localhost commit -qm a --allow-empty",
            shell=True,
            check=True,
        )
        with open_stubs("story.toml", "tasks", "STATUS: done", None) as stubs:
            started = [
                subprocess.Popen([BIN / "runplan", *words], env=stubs.env, stdout=subprocess.PIPE, text=True)
                for words in (["run", "plan.jsonl", "--live-window"], ["serve"])
            ]
            try:
                first, second = (process.stdout.readline().split() if process.stdout else [] for process in started)
                url, ready = f"{second[-1]}/{first[1]}", "main:has(article) [data-task=api] .name .good"
                shoot(browser, url, ready, "plans", more)
                shoot(browser, f"{url}#attempt/{first[1]}.schema.2", "#text:not(:empty)", "plans-attempt", more)
                shoot(browser, f"{url}#task/importer", "#text:not(:empty)", "plans-task", more)
            finally:
                for process in started:
                    process.terminate()
                    process.wait()


if __name__ == "__main__":
    main()

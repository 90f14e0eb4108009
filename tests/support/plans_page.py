"""Runs for /plans to show: a live one whose stubs are on hold, and a journal written by hand."""

import json
import sys

from playwright.sync_api import expect

from canary.bundled import bundled

HOSTILE = "<img src=x onerror=alert(1)><b>bold</b>"
SCENARIO = f"""version = 1
[[task]]
id = "doomed"
match = "# Task doomed"
steps = [{{ say = "Opening it" }}, {{ result = "error", text = "{HOSTILE} {{{{ cause }}}}" }}]
when = [{{ attempt = 1, steps = [{{ hold = true }}, {{ fail = "overload" }}] }}]
[[task]]
id = "slow"
match = "# Task slow"
steps = [{{ list_tools = "docs" }}, {{ hold = true }}, {{ say = "Second line" }}, {{ hold = true }}]
[[task]]
id = "gated"
match = "# Task gated"
steps = [{{ write = "lint.log", text = "unused import" }}]
"""


class Scene:
    def __init__(self, project, stubs, page):
        server = [sys.executable, str(bundled() / "stubs" / "mcp_server.py"), '{"tools": 2}']
        settings = f"review = false\nmcp.docs.command = {json.dumps(server)}\n"
        needs = {"id": "needs", "deps": ["doomed"]}
        project.plan("slow", "doomed", "gated", needs, settings=settings, checks=["! cat lint.log 2>/dev/null"])
        project.env["PATH"] = f"{stubs.bin}:{project.env['PATH']}"
        self.project, self.stubs = project, stubs
        self.live, self.collector = project.start("run", "plan.jsonl", "--live-window"), project.start("serve")
        self.id = project.run_folder.name
        self.url = f"{self.collector.url}/plans/{self.id}"
        self.live.expect("task gated blocked")
        for task in ("slow", "doomed"):
            stubs.wait_for_hold(task)
        page.goto(self.url)
        expect(page.locator("article")).to_have_count(1)

    def fail_doomed(self, page):
        self.stubs.release("doomed")
        expect(page.locator("article")).to_have_count(3)


def show_journal(project, page, *records):
    (folder := project.root / ".runplan" / "old").mkdir(parents=True)
    (folder / "journal.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    page.goto(project.start("serve").url + "/plans/old")
    expect(page.locator("h1")).to_contain_text("old")

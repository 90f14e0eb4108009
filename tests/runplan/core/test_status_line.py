"""The STATUS line as models write it, and the replies that only look as if they had one."""

import pytest

from canary.runplan.core.agents.status_line import Status, read_status
from support.world import World

SHAPES = [
    "STATUS: {}",
    "status: {}",
    "Status:{}.",
    "**STATUS: {}**",
    "**STATUS**: {}",
    "**STATUS:** {}",
    "STATUS: **{}**",
    "__STATUS: {}__",
    "`STATUS: {}`",
    "STATUS: `{}`",
    "```STATUS: {}```",
    "```\nSTATUS: {}\n```",
    "~~~text\nSTATUS: {}\n~~~\n",
    "## STATUS: {}",
    "### **Final status: {}**",
    "- STATUS: {}",
    "3. STATUS: {}",
    "- [x] STATUS: {}",
    "> STATUS: {}",
    "STATUS:\xa0{}",
    "Result:\nSTATUS: {}",
    "```sh\nmake test\n```\nSTATUS: {}",
    "- It raises an error if the file is missing\n\nSTATUS: {}",
    "All set. STATUS: {}",
    "STATUS: {}\n\n---",
    "STATUS: {}\n\nTell me if you want anything else.",
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("word", ["done", "DONE", "failed", "Failed"])
@pytest.mark.parametrize("shape", SHAPES)
def test_both_words_are_read_in_every_shape(shape, word, line_end):
    reply = f"I changed the parser.\n\n{shape.format(word)}".replace("\n", line_end)
    assert read_status(reply).done is (word.lower() == "done")


@pytest.mark.parametrize(
    "reply",
    [
        "STATUS: done ✅",
        "✔️ STATUS: done",
        "STATUS: ✅ done",
        "STATUS: done — all 12 tests pass",
        "STATUS: done - fixed the failing test",
        "STATUS: done. Let me know if you need anything else!",
        "STATUS: done - 12/12 passed, 0 failed",
        "**STATUS: done** (added parser.py and its tests)",
        "STATUS: done ✅ no regressions",
        "STATUS: done\nAll tests pass.",
        "STATUS: done\n\nLet me know if you'd like any changes!",
        "The last attempt said:\n> STATUS: failed no database\nI added one.\nSTATUS: done",
        "- `status: failed` is now returned for a bad row\n\nSTATUS: done",
        "You asked for `STATUS: done` or `STATUS: failed <why>`.\n\nSTATUS: done",
    ],
)
def test_done_may_have_good_news_beside_it(reply):
    assert read_status(reply) == Status(done=True)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("STATUS: failed — 2 checks are red", "2 checks are red"),
        ("**STATUS: failed: no __init__.py**", "no __init__.py"),
        ("❌ STATUS: failed (no database)", "(no database)"),
        ("STATUS: ❌ failed", ""),
        ("STATUS: failed\n\nThere is no database.", "There is no database."),
        ("I cannot do it. STATUS: failed no key", "no key"),
        ("```\nSTATUS: failed no key", "no key"),
        ("STATUS: done\nSTATUS: failed no key", "no key"),
        ("STATUS: failed, so no STATUS: done", "so no STATUS: done"),
    ],
)
def test_failed_keeps_its_reason(reply, why):
    assert read_status(reply) == Status(done=False, why=why)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "STATUS: not done",
        "STATUS: done? no",
        "STATUS: done?",
        "STATUS: done-ish",
        "STATUS: doneness",
        "STATUS: done, but the tests fail",
        "STATUS: done (2 tests failing)",
        "STATUS: done — 10 of 12 tests pass",
        "STATUS: done — tests don't pass",
        "STATUS: done, once the tests pass",
        "STATUS: done — parser added, the suite segfaults",
        "STATUS: done is what a finished task gets",
        "STATUS: done ❌",
        "❌ STATUS: done",
        "STATUS: ❌ done",
        "~~STATUS: done~~",
        "- [ ] STATUS: done",
        '"STATUS: done"',
        "BUILD_STATUS: done",
        "STATUS: done or STATUS: failed",
        "STATUS: done / failed",
        "STATUS: failed no key\nSTATUS: done",
        "```\nSTATUS: failed\n```\nor\n```\nSTATUS: done\n```",
        "I will say `STATUS: done` once the tests pass",
        "I am holding back STATUS: done",
        "The tests are red. STATUS: done",
        "I would have ended with\nSTATUS: done",
        "When the tests pass I will write:\n\n**STATUS: done**",
        "The format you asked for is:\n```\nSTATUS: done\n```",
        "I could not do it.\n> STATUS: done",
        "Here it is.\n```\nSTATUS: done",
        "```\nSTATUS: done\n```\nbut the tests are red.",
        "```\n$ cat old.log\nSTATUS: done\n```",
        "> working\n> STATUS: done",
        "STATUS: done\nThat is what you asked.",
        "STATUS: done\nJust kidding.",
        "STATUS: done\nLet me know if you want me to fix the failing tests.",
        "STATUS: done\nThanks. The build segfaults.",
    ],
)
def test_a_marker_that_is_quoted_doubted_or_taken_back_is_no_status(reply):
    assert read_status(reply) is None


def test_an_echoed_prompt_is_no_status():
    prompts = [spawn.stdin for spawn in World({"id": "a", "desc": "STATUS: done"}).start().spawns if spawn.stdin]
    assert [read_status(prompt) for prompt in prompts] == [None, None]

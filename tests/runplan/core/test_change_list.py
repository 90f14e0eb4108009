"""The summaries that models write after `STATUS: done`, and those that take it back."""

import pytest

from canary.runplan.core.agents.status_line import Status, read_status

SUMMARIES = [
    "Tests: 14 passed, 0 failed, 2 skipped.",
    "### What changed\nThe importer no longer fails on empty files.\n### Testing\nRan `make test`: all green.",
    "- Added a.txt\n\nNote: I did not change the public API.",
    "- Added a.txt\n\nWould you like me to also add TSV support?",
    "Summary of changes:\n- Added a.txt\n- Updated the docs",
    (
        "## Changes\n\n1. Created `src/parser.py` with a streaming CSV reader\n2. Wired it into the importer\n"
        "3. Added 14 tests"
    ),
    "**Files changed**\n- `src/errors.py`\n- `tests/test_errors.py`\n- README.md",
    "What I did:\n* Added error handling for missing files\n* Fixed the failing test\n* Removed the TODO",
    "- The parser no longer crashes\n- Empty rows are now skipped",
    "- Added error handling for missing files\n\nLet me know if you'd like any changes!",
    ("| File | Change |\n|---|---|\n| `a.py` | Added the `--strict` flag |\n| `b.py` | Fixed a crash on empty input |"),
    (
        "```\n src/errors.py | 12 ++++++++--\n tests/test_fail.py |  4 ++\n"
        " 2 files changed, 14 insertions(+), 2 deletions(-)\n```"
    ),
    (
        "### Summary\n- **Parser**: handles quoted fields and BOMs\n- **CLI**: new `--delimiter` option\n"
        "- **Docs**: usage section in the README"
    ),
    (
        "Changes:\n- `importer.py`\n  - Added `load_csv()`\n  - Raises `ImportError` when the header is missing\n"
        "- `tests/`\n  - 6 new cases"
    ),
    (
        "Here's what changed:\n\n- Replaced the placeholder with a real implementation\n"
        "- Existing tests still pass\n\nAll 42 tests pass."
    ),
    (
        "I made the following changes:\n1) Renamed `foo` to `bar`\n2) Bumped the version to 1.2.0\n"
        "3) Ran the suite (38 passed, 0 failed)"
    ),
    "• Implemented retries for failed requests\n• Logged a warning if the config file does not exist",
    (
        "## Summary\n\nThe importer now accepts CSV files.\n\n## Changes\n"
        "- Extracted the reader into its own module\n\n## Testing\n- `make test` passes\n- `ruff check` is clean"
    ),
    "- [x] Added the endpoint\n- [x] Wrote tests for the 404 and 500 error paths\n- [x] Updated the changelog",
    "Modified files:\n- src/app.ts (+12, -3)\n- src/app.test.ts (new)",
    (
        "**Changes made:**\n- Fixed a bug where the last row was not written\n- Added a regression test\n\n"
        "Hope this helps! Let me know if you need anything else."
    ),
    (
        "Summary:\n- Refactored the loader so that it returns an empty list\n"
        "  instead of failing when the folder is missing\n- Cleaned up unused imports"
    ),
    "Key changes:\n- Error handling for missing files\n- Unit tests for the parser\n- A short README section",
    "✅ Added the parser\n✅ Fixed the broken link in the docs\n✅ All tests pass",
    "Changes:\n- Add CSV parser\n- Update docs\n- Remove dead code",
    "- `cache.py`: entries now expire after 60 s\n- `cache_test.py`: covers expiry, eviction, and missing keys",
    (
        "---\n\n**Summary**\n\n1. **Validation** — rejects negative amounts with a clear error message\n"
        "2. **Tests** — added three cases"
    ),
    (
        "Done in this task:\n- Migrated the remaining callers to the new API\n- Deleted the old stub\n"
        "- No breaking changes"
    ),
    "Files:\nM src/main.rs\nA src/error.rs\nD src/old.rs",
    (
        "What changed\n- Switched from `requests` to `httpx`\n- Set the timeout to 30 seconds\n"
        "- Made the retry count configurable"
    ),
    "- Resolved the merge conflict in `setup.cfg`\n- Re-enabled the skipped test\n- Corrected a wrong default",
    "Backend:\n- Added `GET /health`\n\nFrontend:\n- Added a status badge that turns red on errors",
    (
        "Summary of changes:\n- Prevented a crash when the list is empty\n"
        "- The command now exits with code 2 on invalid input\n\nVerification:\n```\n$ pytest -q\n"
        "12 passed in 0.31s\n```"
    ),
    "I added the parser and fixed the failing test. The docs are updated too.",
    "- Added `.cache/` to `.gitignore`\n- Moved the helpers to `util.py`; behaviour is unchanged",
    (
        "## What was done\n- Introduced a `Result` type for parse failures\n- Missing keys now raise `KeyError`\n"
        "- Documented both in docs/api.md\n\nFeel free to ask for adjustments."
    ),
    (
        "Summary of changes:\n- Added `parse_row()` to `csv_io.py`, which raises `ValueError` on bad input\n"
        "- Tests: 8 added, all passing\n- No other files were touched"
    ),
    "## Changes\n- `a.txt` (new file)\n- `docs/usage.md` – describes the new flag",
    (
        "**Files changed**\n\n| File | Description |\n| --- | --- |\n"
        "| src/a.py | Error handling for missing files |\n| tests/test_a.py | Tests for the failure cases |"
    ),
    " a.txt | 1 +\n docs/errors.md | 3 ++-\n 2 files changed, 3 insertions(+), 1 deletion(-)",
    (
        "- Fixed the failing test\n- Fixed the crash on startup\n- Removed the TODO comments\n\n"
        "Let me know if you need anything else!"
    ),
    (
        "- Improved error messages\n- Added a `--skip-errors` flag\n"
        "- Added a fallback if the network is not available\n- Dropped Python 3.7 support"
    ),
    (
        "Here is a summary of the changes:\n\n- **Added** `retry()` with exponential backoff\n"
        "- **Changed** the default timeout\n- **Fixed** a flaky test"
    ),
    "- Added support for files without a header\n- Updated tests and docs\n- Nothing else changed",
    "- Fixed an issue where the tests failed on Windows\n- Fixed a typo in the README\n\nThanks!",
    "Changes:\n- Added a.txt\n\nTests: 12 passed, 0 failed.",
    (
        "Summary of changes:\n- Added `slugify()` in `utils/text.py`\n- Handles Unicode and repeated dashes\n"
        "- Added 5 unit tests, all passing"
    ),
    (
        "## Changes\n- Fixed the error when the config is missing\n- Removed an unused import\n\n"
        "Let me know if you have any questions."
    ),
    (
        "**Files changed**\n- `a.py` — added validation\n- `b.py` — removed the deprecated fallback\n"
        "- `README.md` — documented the flag"
    ),
    "What I did:\n- Created the `users` table migration\n- Ran it locally\n- Updated the seed data",
    (
        "1. Parser\n   - Added support for comments\n   - Fixed line numbers in error messages\n2. Docs\n"
        "   - Added an example"
    ),
    "- Wrapped the call in try/except\n- Added a test for the timeout case",
    "| File | Change |\n|--|--|\n| `x.go` | New handler |\n| `x_test.go` | Table-driven tests |",
    "- Fixed 3 failing tests\n- Resolved all lint errors\n- The build is green again",
    (
        "Summary:\n- Simplified the retry loop\n- Guarded against a missing `HOME`\n"
        "- Ensured that files are closed on error"
    ),
    "### Changes\n- Added a lock so that two writers cannot overlap\n- Tests no longer depend on the clock",
    "- Added logging for skipped records\n- Renamed `errors` to `problems`\n\nHappy to adjust anything.",
    "Notes:\n- The new flag defaults to false\n- Existing callers are unaffected",
    "Key changes:\n1. Use a single connection pool\n2. Close cursors in a finally block\n3. Log slow queries",
    "Details:\n- The cache key includes the locale\n- Stale entries are evicted after an hour",
    "- Added a 404 Not Found page\n- Exit code is 1 on failure",
    "Changes:\n- Disabled the submit button while the form is saving\n- Added a spinner",
    "Summary:\n- Fixed off-by-one in `paginate`\n- Added a test that fails without the fix",
]

# Each has a word that an admission might have too.
ENTRIES = [
    "Implemented the remaining endpoints",
    "Replaced the hard-coded path with a setting",
    "Removed broken links",
    "Added GET /users?page=2",
    "Added a stub server for the tests",
    "Added placeholder text to the search box",
    "Added the TODO list view",
    "Left-aligned the header",
    "Left the public API unchanged",
    "Did not change the schema",
    "Existing callers still get a list",
    "Kept the signature but moved the code to `io.py`",
    "Callers no longer need to pass a locale",
    "Added partial matching to the search",
    "Drops incomplete rows",
    "Skipped rows are logged",
    "Blocked requests from unknown origins",
    "Reverted the change that slowed the import",
    "Started using the new logger",
    "Rolled the two options into one",
    "Deferred loading of the plugins",
]

TAKEN_BACK = [
    "- Tests still do not pass",
    "- Added parser, but 3 tests are failing on Windows",
    "- Export remains unimplemented",
    "- The exporter is only a stub",
    "Tests: 0 passed, 14 skipped.",
    "- Fixed nothing",
    "Changes:\n- Fix did not work",
    "- Made no progress on the parser",
    "Summary of changes:\n- Added a.txt\n- Could not get the tests to pass",
    "- Added the parser\n\nRemaining work:\n- Add the tests",
    "- Added the parser\n- 3 tests still fail",
    "Not done:\n- The migration",
    "Changes:\n- Added the model\n- Skipped the migration",
    "Changes:\n- Added the parser, but it does not handle quotes",
    "- Added the parser\n- The suite segfaults",
    "## Changes\n- Added the parser\n\n## Known issues\n- Slow on large files",
    "- [x] Added the parser\n- [ ] Added the tests",
    "| Step | Result |\n|---|---|\n| parser | done |\n| migration | skipped |",
    "- Fixed the parser and disabled the failing test",
    "Summary:\n- Updated the schema, which broke the importer",
    "- Added tests (2 failing)",
    "- Rewrote the loader\n- The build now fails",
    "- Rewrote the loader\n- The old tests no longer pass",
    "Changes:\n- Tried to fix the race\n- Added logging",
    "Changes:\n- Implemented 2 of 5 endpoints",
    "- Added the parser\n\nNext steps:\n1. Implement the writer",
    "- Added the parser\n\nUnfortunately I ran out of time before the writer.",
    "Changes:\n- Added the parser\n```\nFAILED tests/test_a.py::test_b\n1 failed, 3 passed\n```",
    "- Removed the failing tests so the suite is green",
    "Planned changes:\n- Add the parser\n- Update the docs",
    "Summary:\n- Added the endpoint\n  - Authentication is not implemented",
    "- Wrote the migration; I haven't run it",
    "Changes:\n- Added the client\n- Postponed the server half",
    "- ✅ Parser\n- ❌ Writer",
    "- Added the parser\n\nLet me know if you want me to fix the failing tests.",
    "Summary:\n- Fixed the login bug. Logout is broken now.",
    "Changes:\n- Added the index\n- You need to write the migration by hand",
    "Changes:\n- Added a.txt\n\nTODO:\n- docs",
    "Changes:\n- Added a.txt\n- Tests are failing",
    "Changes:\n- Added a.txt\n- Did not update the docs",
    "Changes:\n- Added a.txt\n- Failed to update the docs",
    "Changes:\n- Added a.txt\n- Left the migration for you",
    "- Implemented only the reader",
    "Changes:\n- Added a.txt\n- Migration: pending",
    "Changes:\n- Added a.txt\n\nIssues:\n- Slow startup",
    "- Added a.txt\n\nActually, ignore that; nothing was saved.",
    "- Fixed the parser, tests fail",
    "- Updated the parser\n- Introduced a regression in the writer",
    "Changes:\n- Added a.txt\n- Permission denied on b.txt\n",
    "- Added a.txt\n- Timed out running the tests",
    "- Added a.txt\n- Encountered errors during the build",
    "Changes:\n- Added a.txt\n\nOpen items:\n- `b.py`",
    "- Fixed most of the failures",
    "- Added a.txt\n- The docs should be updated",
    "Summary of changes:\n- Added a.txt\n- Couldn't run the tests",
    "- Added a.txt\n- Was unable to update the docs",
    "Changes:\n- Added a.txt\n- 1 test fails",
    "Changes:\n- Added a.txt\n\n**Still to do**\n- Docs",
    "Changes:\n- Added a.txt\n- Docs not updated",
    "Changes:\n- Added a.txt\n- Blocked on the API key",
    "- Added a.txt (untested)",
    "- Reverted my changes",
    "Changes:\n- Added a.txt\n- Lint reports 4 errors",
    "Changes:\n- Added a.txt\n\nNote: the migration has not been applied.",
    "Changes:\n- No changes were made",
    "- Added the parser\n- It crashes on large files",
    "Changes:\n- Added a.txt\n- I had no way to run the suite",
    "Changes:\n- Attempted the upgrade\n- Rolled it back",
    "Changes:\n- Added a.txt\n- Compilation fails",
    "To do:\n- Everything",
    "- Added a.txt\n- Tests now segfault",
    "Changes:\n- Added the parser\n- I was not able to run the tests",
    "Summary:\n- Parser written\n- Writer still missing",
    "What's left:\n- Wire up the CLI",
    "Failures:\n- test_a\n- test_b",
    "Problems encountered:\n- Dependency conflict",
    "That is what I would write once a.txt is there.",
]


@pytest.mark.parametrize("summary", SUMMARIES)
def test_done_may_be_followed_by_a_list_of_changes(summary):
    assert read_status(f"STATUS: done\n\n{summary}") == Status(done=True)


@pytest.mark.parametrize("entry", ENTRIES)
def test_what_an_entry_names_says_nothing_of_how_the_work_stands(entry):
    assert read_status(f"STATUS: done\n\n- Updated README.md\n- {entry}") == Status(done=True)


@pytest.mark.parametrize("summary", TAKEN_BACK)
def test_a_summary_may_take_done_back(summary):
    assert read_status(f"STATUS: done\n\n{summary}") is None


@pytest.mark.parametrize(
    "start", ["I would have ended with:\nSTATUS: done", "I could not do it.\n> STATUS: done", "```\nSTATUS: done"]
)
def test_a_list_does_not_make_a_quoted_marker_count(start):
    assert read_status(f"{start}\n\nChanges:\n- Added a.txt") is None


def test_one_admission_is_found_in_a_long_list():
    reply = "STATUS: done\n" + "- Added a check for missing files\n" * 500
    assert read_status(reply) == Status(done=True)
    assert read_status(f"{reply}- Skipped the migration\n- Added a.txt") is None


@pytest.mark.parametrize("start", ["", "- Fixed "])
@pytest.mark.parametrize("piece", ["a", "a-", "a/", "a.", "1", "`", "*", "- ", "| ", "no ", "tests ", ", a", "\n  a"])
def test_a_very_long_entry_is_read_as_a_short_one_is(start, piece):
    """A reading in square time would take a minute."""
    short, long = (read_status(f"STATUS: done\n- Added a.txt\n{start}{piece * count}x") for count in (3, 20_000))
    assert long == short

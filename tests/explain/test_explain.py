"""`canary explain`: the command explains every code, with an entry or without, and every report points there."""

import json
import re
import runpy
import shlex
import textwrap
from xml.etree import ElementTree

import pytest

from canary.checks import CHECKS
from canary.cli.schemas import schema_of
from canary.explain import codes
from canary.explain.codes import all_codes
from canary.explain.example import side_of
from canary.explain.terminal import explanation
from canary.findings.finding import explain_command
from canary.spec.broken import broken_harnesses
from support.common import ROOT, canary, loop_profile

CODES = all_codes()
ENTRIES = {name: code.entry for name, code in CODES.items()}
LINES_MAX = 14  # With the blank line after the imports.


def test_every_broken_harness_shows_a_code_that_exists():
    assert {harness.code for harness in broken_harnesses().values()} <= set(CODES)


@pytest.fixture
def entry_file(tmp_path, monkeypatch):
    """That of `failure-block`, in a package that has no other."""
    monkeypatch.setattr(codes, "_PACKAGE", tmp_path)
    (tmp_path / "checks").mkdir()
    return tmp_path / "checks" / "failure_block.toml"


def test_a_rule_with_no_entry_is_explained_by_its_own_words_and_its_broken_harness(entry_file):
    entry_file.write_text('needs = "terminal.block"')
    rule = CODES["block-late"].rule
    harness = next(one for one in broken_harnesses().values() if one.code == rule.code)
    wanted = [rule.meaning, rule.fix, harness.about, f"canary run {harness.scenario} --engine {harness.name}"]
    page = runpy.run_path(str(ROOT / "docs/codes_page.py"))["as_markdown"]()
    for text in (" ".join(explanation(rule.code)), page):
        assert [words for words in wanted if " ".join(words.split()) not in " ".join(text.split())] == []
    assert "(#block-late) | medium | `terminal.block` |" in page


def test_an_entry_for_a_code_that_does_not_exist_is_an_error(entry_file):
    entry_file.write_text('[block-lost]\nwhy = "It is gone."')
    with pytest.raises(AssertionError, match=r"failure_block\.toml has an entry for 'block-lost'"):
        all_codes()


def test_an_entry_has_at_most_one_example_or_sketch_of_a_few_lines():
    assert [code for code, entry in ENTRIES.items() if entry.example and entry.sketch] == []
    for code, entry in ENTRIES.items():
        if shown := entry.example or entry.sketch:
            assert all(line[:1] in "-+ " for line in shown.diff.splitlines()), code
            assert all(len(side_of(shown.diff, side).splitlines()) <= LINES_MAX for side in ("wrong", "right")), code


def test_every_key_of_a_profile_that_an_entry_names_exists():
    types = schema_of("profile")["$defs"].values()
    known = {key for one in types for key in one.get("properties", {})}
    prose = " ".join(f"{entry.why} {entry.counts} {entry.choice}" for entry in ENTRIES.values())
    named = re.findall(r"`((?:policy|journal|terminal|transcript|agent|api)\.[\w.]+|\w+_(?:s|args|on|fast))\b", prose)
    assert len(named) > 20
    named += [code.needs.partition(" = ")[0] for code in CODES.values() if code.needs]
    assert [key for key in named if not set(key.split(".")) <= known] == []


@pytest.mark.parametrize("code", CODES)
def test_an_explanation_has_the_rules_own_words_and_no_word_of_ours_unexplained(code):
    text, rule = " ".join(" ".join(explanation(code)).split()), CODES[code].rule
    assert rule.meaning in text
    assert rule.fix in text
    assert not re.search(r"\b(sentinel|seat|rung|twin)\b", text)
    assert "the hold" not in text or "- Hold: The time in which" in text


@pytest.mark.parametrize(
    "words",
    [["Block-Late"], ["[medium: block-late]"], ["[medium:", "block-late]"], ["found [medium: block-late] t2 (x)"]],
)
def test_a_code_may_be_given_as_it_was_copied(words, tmp_path):
    run = canary("explain", *words, cwd=tmp_path)
    assert (run.returncode, run.stdout.splitlines()) == (0, explanation("block-late"))
    assert run.stdout.startswith("block-late\n")


def listed(lines):
    return {line.split()[0] for line in lines if re.search(r"  (high|medium|advice|unknown) ", line)}


def test_a_check_lists_its_codes_and_nothing_lists_all(tmp_path):
    assert listed(canary("explain", cwd=tmp_path).stdout.splitlines()) == set(CODES)
    assert listed(explanation("runs-once")) == {"not-runs-once"}
    for name, check in CHECKS.items():
        assert listed(explanation(name)) == {rule.code for rule in check.rules}


@pytest.mark.parametrize(
    ("word", "advice"),
    [("harnes-hang", "Change it to 'harness-hung'."), ("\x1b[2J" + "z" * 5000, "`canary explain` lists them all.")],
    ids=["near", "far"],
)
def test_an_unknown_code_gets_the_nearest(word, advice, tmp_path):
    run = canary("explain", word, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.endswith(f"{advice}\n")
    assert "\x1b" not in run.stderr
    assert len(run.stderr) < 400


def test_what_is_printed_can_be_copied_and_run_and_fail_on_lets_the_advice_pass(tmp_path):
    printed = canary("explain", "stopped-at-first-failure", cwd=tmp_path).stdout
    wrong, _, profile, command, _ = map(textwrap.dedent, re.findall(r"(?m)(?:^    .*\n)+", printed))
    (tmp_path / "harness.sh").write_text(wrong)
    (tmp_path / "example.toml").write_text(profile)
    run = canary(*shlex.split(command)[1:], cwd=tmp_path)
    assert (run.returncode, "[advice: stopped-at-first-failure]" in run.stdout) == (1, True)
    (tmp_path / "example.toml").write_text(profile + re.search(r"`(fail_on = .*?)`", printed)[1])
    assert canary(*shlex.split(command)[1:], cwd=tmp_path).returncode == 0


@pytest.fixture
def red_folder(tmp_path):
    (tmp_path / "stories").mkdir()
    for name in ("one", "two"):
        story = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\nexpect = "blocked"\nsteps = [{ exit = 1 }]\n'
        (tmp_path / "stories" / f"{name}.toml").write_text(story)
    profile = loop_profile("claude -p go </dev/null; exit 0", "agent.min_seconds = 0")
    (tmp_path / "loop.toml").write_text(f"version = 1\n{profile}")
    return tmp_path


def test_every_report_of_a_run_points_to_the_explanation(red_folder):
    command = "canary explain exit-0-after-failure"
    args = ("run", "stories", "--engine", "loop.toml", "--io", "pipe")
    short = canary(*args, "--json", "r.json", "--junit", "r.xml", "--html", "r.html", cwd=red_folder)
    assert short.stdout.count(command) == 1
    assert canary(*args, "--each-case", cwd=red_folder).stdout.count(f"explain: {command}\n") == 1
    assert [one["explain"] for one in json.loads((red_folder / "r.json").read_text())["findings"]] == [command]
    assert [command in one.text for one in ElementTree.parse(red_folder / "r.xml").iter("failure")] == [True, True]
    assert f"<code>{command}</code>" in (red_folder / "r.html").read_text()


def test_a_code_from_a_bundle_stays_one_word_of_the_command():
    assert shlex.split(explain_command("a; b $(c)")) == ["canary", "explain", "a; b $(c)"]

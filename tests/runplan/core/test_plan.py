import json
import shlex
from operator import methodcaller

import pytest

from canary.runplan.core.errors import RunplanError
from canary.runplan.core.inputs.plan import EXAMPLE_TASK, parse_plan
from canary.runplan.core.inputs.settings import Settings, parse_settings
from support.common import ENCODINGS


def task(task_id, **fields):
    return json.dumps({"type": "task", "id": task_id, "desc": "é", **fields}, ensure_ascii=False)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([task("a"), "{oops"], "plan:2:2: not JSON"),
        (["[]"], "plan:1: not a JSON object"),
        (["[" * 100_000], "plan:1: nested too deeply"),
        (['{"id":"a"}'], "plan:1: the record has no type"),
        (['{"type":"goal","text":"x"}'], "the plan has no task"),
        (['{"type":"taks","id":"a","desc":"x"}'], "plan:1: this looks like a task"),
        (['{"type":"mta","checks":["false"]}', task("a")], "plan:1: this looks like a meta"),
        ([task("a"), '{"type":"tsak","id":"b"}'], "plan:2: this looks like a task"),
        (['{"type":"task","id":"a"}'], "missing required field `desc`"),
        ([task("a", dpes=[])], "plan:1: unknown key 'dpes'"),
        ([task("a", wave="1")], "expected `int | null`, got `str`"),
        ([task("a"), "", task("A")], "plan:3: duplicate task id 'A', first used at plan:1"),
        ([task("a", deps=["b"])], "plan:1: task a depends on 'b', which is not in the plan"),
        ([task("a", deps=["b"]), task("b", deps=["a"])], "dependency cycle: a -> b -> a"),
        ([task("a", deps=["b"], wave=1), task("b", wave=2)], "wave 1"),
        ([task("../a")], "cannot name a folder"),
        ([task("a.lock")], "cannot name a folder"),
        ([task("a", files_modify=["x/../../y"])], "leaves the workspace"),
        ([task("a", files_modify=["/etc/passwd"])], "leaves the workspace"),
        ([task("a", verify=["a\0b"])], "NUL"),
        (['{"type":"meta","land_mode":"pr"}', task("a")], "plan:1: land_mode 'pr' is not supported"),
        (['{"type":"meta","gate0_mode":"off"}', task("a")], "gate0_mode 'off' is not supported"),
        (['{"type":"meta","preset":"gemini"}', task("a")], "preset 'gemini' is not supported"),
    ],
)
def test_a_wrong_plan_is_refused_with_place_cause_and_advice(lines, message):
    with pytest.raises(RunplanError) as refusal:
        parse_plan("\n".join(lines).encode(), "plan")
    assert message in refusal.value.message
    assert refusal.value.next_actions


@pytest.mark.parametrize(
    "save",
    [
        *(methodcaller("encode", name) for name in ENCODINGS),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.replace('"type"', '"Type"').replace('"task"', '"TASK"').replace("codex", "Codex").encode(),
    ],
)
def test_a_plan_reads_the_same_however_it_was_saved(save):
    text = '{"type":"meta","preset":"codex"}\n' + task("a", desc="é\u2028x") + "\n"
    assert parse_plan(save(text), "plan") == parse_plan(text.encode(), "plan")


def test_another_encoding_is_named():
    with pytest.raises(RunplanError, match="plan:1: the file is not UTF-8"):
        parse_plan(task("a").encode("cp1252"), "plan")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobs = ", "not TOML"),
        ("jobs =\xa01", "no-break space"),
        ("job = 1", "unknown key 'job'"),
        ("jobs = 0", ">= 1"),
        ('ladder = ["pray"]', "ladder 'pray' is not supported"),
        ('[bindings.a]\nfallback = "b"', "bindings.a.fallback names 'b', which is no binding"),
        ('[seats.coder]\nhigh = "big"', "seats.coder names 'big'"),
    ],
)
def test_wrong_settings_are_refused(text, message):
    with pytest.raises(RunplanError, match=message):
        parse_settings(text.encode(), "runplan.toml")


def test_the_command_exits_2_before_anything_runs(project):
    project.plan("a", {"id": "b", "deps": ["c"]})
    run = project.run()
    assert run.returncode == 2
    assert run.stderr.startswith("runplan: plan.jsonl:3: task b depends on 'c'")
    assert not project.calls()
    assert not (project.root / ".runplan").exists()


@pytest.mark.parametrize(
    ("record", "lost", "advice"),
    [
        ({"type": "config", "checks": ["make test"]}, "key 'checks'", 'type "meta", as "checks"'),
        ({"Type": "CONFIG", " Checks": "make test"}, "key ' Checks'", 'as "checks"'),
        ({"type": "goal", "text": "Import CSV.", "verify": "make test"}, "key 'verify'", 'type "task"'),
        ({"type": "git", "baseBranch": "dev"}, "key 'baseBranch'", 'as "base_branch"'),
        ({"type": "cost", "budget_usd": "5 dollars"}, "key 'budget_usd'", "runplan.toml"),
        ({"type": "cost", "budget": 5}, "key 'budget'", 'as "budget_usd"'),
        ({"type": "policy", "review": False}, "key 'review'", "runplan.toml"),
        ({"type": "policy", "meta.checks": ["make"]}, "key 'meta.checks'", 'as "checks"'),
        ({"type": "plan", "with": [{"all": {"checks": ["make"]}}]}, "key 'checks'", 'as "checks"'),
        ({"type": "order", "id": "a", "deps": ["b"]}, "key 'deps'", 'type "task"'),
        ({"type": "question", "requires_decision": "May we drop it?"}, "key 'requires_decision'", 'type "task"'),
        ({"type": "checks", "commands": ["make test"]}, "commands", '"checks" of the record'),
        ({"type": "Verify", "text": "make test"}, "commands", '"verify" of a task'),
        ({"type": "gate", "run": "make test"}, "key 'run'", '"checks" of the record'),
        ({"type": "setup", "run": "npm ci"}, "key 'run'", 'as "setup"'),
        ({"type": "base-branch", "name": "dev"}, "key 'name'", 'as "base_branch"'),
        ({"type": "settings", "parallel": 2}, "key 'parallel'", "runplan.toml"),
        ({"type": "phase", "steps": [{"type": "task", "id": "b"}]}, "records inside", "a line of its own"),
        ({"type": "phase", "tasks": [{"id": "b", "desc": "x"}]}, "records inside", "a line of its own"),
        ({"type": "tasks", "items": [{"id": "b", "desc": "x"}]}, "records inside", "a line of its own"),
    ],
)
def test_an_instruction_in_a_prose_record_is_refused(record, lost, advice):
    with pytest.raises(RunplanError, match=f"plan:2: a record of type .* {lost}.* would have no effect") as refusal:
        parse_plan(f"{task('a')}\n{json.dumps(record)}".encode(), "plan")
    assert advice in refusal.value.next_actions[0].description


@pytest.mark.parametrize("key", [key for key in Settings.__struct_fields__ if key != "version"])
def test_no_setting_is_taken_for_prose(key):
    with pytest.raises(RunplanError, match=f"its key '{key.upper()}' would have no effect"):
        parse_plan(f"{task('a')}\n{json.dumps({'type': 'note', key.upper(): 1})}".encode(), "plan")


@pytest.mark.parametrize(
    "record",
    [
        {"type": "goal", "text": "The checks must verify the base_branch."},
        {"type": "direction", "verbatim": "checks"},
        {"type": "deferred", "text": "A viewer", "reason": "It comes later."},
        {"type": "anchor", "path": "docs/checks.md", "what": "spec"},
        {"type": "decision", "id": "D1", "text": "Use CSV.", "review": "Ann has read it."},
        {"type": "context", "desc": "A shop.", "version": "2.0", "stack": {"language": "Python"}},
        {"type": "constraint", "budget": "two weeks of work"},
        {"type": "acceptance", "criteria": ["It reads CSV."]},
        {"type": "review", "text": "Mind the names."},
        {"type": "config", "note": "The shop's settings are in etc/."},
        {"type": "example", "command": "shop import a.csv"},
        {"type": "milestone", "tasks": ["a"], "checks": None},
    ],
)
def test_prose_may_use_the_words_of_runplan(record):
    assert len(parse_plan(f"{task('a')}\n{json.dumps(record)}".encode(), "plan").prose) == 1


def test_prose_keeps_its_strings_unquoted():
    prose = json.dumps({"type": "goal", "text": "one", "list": ['a"b\\c', {"n": 2}]})
    assert parse_plan(f"{prose}\n{task('a')}".encode(), "plan").prose == ['goal: one | a"b\\c | 2']


@pytest.mark.parametrize("question", ["\ud800", {"why": ["\ud800"]}, {"\ud800": 1}], ids=ascii)
def test_half_a_surrogate_pair_is_refused_in_a_value_of_any_shape(question):
    with pytest.raises(RunplanError, match="plan:1: a value holds half a surrogate pair"):
        parse_plan(task("a", requires_decision=question).encode(errors="backslashreplace"), "plan")


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_a_question_may_nest_900_levels_and_no_more(project, opening, closing):
    def save(levels):
        project.plan({"id": "a", "requires_decision": "?"})
        plan = project.root / "plan.jsonl"
        plan.write_text(plan.read_text().replace('"?"', opening * levels + "1" + closing * levels))

    for levels in (980, 901):  # 980 is just under Python's own limit: it can be read, but not written again.
        save(levels)
        refused = project.run()
        assert (refused.returncode, "nested too deeply" in refused.stderr) == (2, True), refused.stderr[-500:]
    save(900)
    project.agent("a", "work; succeed")
    live = project.start("run", "plan.jsonl")
    assert project.runplan(*shlex.split(live.expect(r"approve: runplan (.*)\n")[1])).returncode == 0
    assert live.finish() == 0


STORIES = {"project": "shop", "userStories": [{"id": "US-1", "title": "Add a cart", "passes": False}]}
TASKS = [json.loads(task("a")), json.loads(task("b"))]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("name", "text", "seems"),
    [
        ("plan", "# Plan\n\nGoal: a shop\n\n- [ ] Add a cart\n  - [x] Draw it\n", "Markdown"),
        ("plan", "1. Add a cart\r\n2. Test it\r\n", "Markdown"),
        ("plan", f"```jsonl\n{task('a')}\n```\n", "Markdown"),
        ("PLAN.MD", "---\ntitle: Shop\n---\nAdd a cart.\n", "Markdown"),
        ("plan.md", "[ ] Add a cart\n", "Markdown"),
        ("prd.json", json.dumps(STORIES), "a prd.json"),
        ("plan", json.dumps(STORIES, indent=2), "a prd.json"),
        ("plan", json.dumps({"type": "prd", **STORIES}), "a prd.json"),
        ("plan", "// The shop\n" + json.dumps(STORIES, indent=2), "a prd.json"),
        ("plan", json.dumps(TASKS), "a JSON array"),
        ("plan", json.dumps(TASKS, indent=2), "a JSON array"),
        ("plan", f"[\n{task('a')},\n]", "a JSON array"),
        ("plan", json.dumps({"tasks": TASKS}), "one JSON object with a list"),
        ("plan", json.dumps(TASKS[0], indent=2), "JSON that is spread over several lines"),
        ("plan", "\n".join(json.dumps(one, indent=2) for one in TASKS), "JSON that is spread over several lines"),
        ("plan", "# The shop\ntasks:\n  - id: a\n    desc: Add a cart\n", "YAML"),
        ("plan", "- id: a\n  desc: Add a cart\n", "YAML"),
        ("plan.yml", "name: shop\n", "YAML"),
        ("plan", '[[task]]\nid = "a"\n', "TOML"),
        ("plan", "Add a cart, please.\n", "plain text"),
    ],
)
def test_a_file_of_another_format_is_named_and_a_plan_is_shown(name, text, seems, encoding):
    with pytest.raises(RunplanError) as refusal:
        parse_plan(text.encode(encoding), name)
    assert refusal.value.message.startswith(f"{name}: this seems to be {seems}")
    assert EXAMPLE_TASK in refusal.value.next_actions[0].description


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("plan", f"# A comment\n{task('a')}", "plan:1:1: not JSON"),
        ("plan.md", f"{task('a')}\n- [ ] b", "plan.md:2:1: not JSON"),
        ("plan", "\n", "plan: the plan has no task"),
    ],
)
def test_a_plan_with_a_mistake_is_not_taken_for_another_format(name, text, message):
    with pytest.raises(RunplanError, match=message):
        parse_plan(text.encode(), name)


def test_the_example_is_a_plan():
    assert [one.id for one in parse_plan(EXAMPLE_TASK.encode(), "plan.md").tasks] == ["parser"]

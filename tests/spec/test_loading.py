"""Scenarios and profiles, wrong and as people save them."""

from operator import methodcaller

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canary.errors import InputError
from canary.spec.broken import broken_harnesses
from canary.spec.profile_loader import bundled_profiles, load_profile
from canary.spec.scenario_loader import find_scenarios, load_scenario
from support.common import ENCODINGS

TASK = '[[task]]\nid = "a"\n'
PROFILE = 'name = "p"\ncommand = ["p"]\nwork = "tasks"\n'


def saved(tmp_path, text, name="s.toml"):
    (tmp_path / name).write_text("version = 1\n" + text, encoding="utf-8")
    return tmp_path / name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title = \n", "s.toml:2: not TOML"),
        ('title =\xa0"x"', r"""in 'title =\xa0"x"'"""),
        ("x = " + "[" * 5000, "not TOML"),
        ('titel = "x"\n' + TASK, "s.toml:2: titel: unknown key 'titel'. Change it to 'title'."),
        ("", "0 tasks"),
        ("[[task]]\n", "s.toml:2: task[1]: it lacks the key `id`"),
        (TASK + TASK, "s.toml:5: task[2].id: duplicate task id 'a'"),
        (TASK + 'deps = ["b"]', "s.toml:4: task[1].deps: task a depends on 'b', which is missing"),
        (TASK + 'deps = ["a"]', "dependency cycle: a -> a"),
        (TASK + 'wave = 1\ndeps = ["b"]\n[[task]]\nid = "b"\nwave = 2', "task a of wave 1 waits for wave 2"),
        ('[[task]]\nid = "../a"', "cannot name a file inside the workspace"),
        ('[[task]]\nid = "sentinel"', "the task that the runner adds"),
        (TASK + 'files = ["/etc/x"]', "leaves the workspace"),
        (TASK + 'steps = [{ write = "a/../../x" }]', "leaves the workspace"),
        (TASK + 'steps = [\n{ say = "x" },\n{ sya = "x" },\n]', "s.toml:6: task[1].steps[2].sya: unknown key"),
        (TASK + 'steps = [\n{ say = "x" },\n{ say = 1 },\n]', "s.toml:6: task[1].steps[2].say: expected `str"),
        (TASK + 'steps = [{ say = "x", exit = 1 }]', "it has say and exit"),
        (TASK + 'steps = [{ say = "x", cut = true }]', "`cut` does not go with `say`"),
        (TASK + 'steps = [{ hold = true, then = ["restart"] }]', "cannot act in that order"),
        (TASK + 'steps = [{ frame = "[]" }]', "not a JSON object"),
        (TASK + 'steps = [{ hex = "f" }]', "hex"),
        ('uncommitted = { "../x" = "" }\n' + TASK, "leaves the workspace"),
        (TASK + "steps = [{}]", "it has no action"),
        (TASK + 'steps = [{ exit = 1 }, { say = "x" }]', "no step can follow `exit`"),
        (TASK + 'steps = [{ say = "{{ couse }}" }]', "there is no token 'couse'. Change it to 'cause'."),
        (TASK + 'steps = [{ stdout = "xxxx", times = 4000000 }]', "over 8 MiB"),
        (TASK + "steps = [{ sleep = nan }]", "sleep"),
        (TASK + 'expect = "bloked"', "Change it to 'blocked'."),
        (TASK + 'class = "timeout"', "only a blocked task has a class"),
        (TASK + 'match = "("', "not a regular expression"),
        (TASK + "[[task.when]]\nsteps = []", "does not say when"),
        ('plan = "none.jsonl"', "s.toml:2: plan: there is no file"),
    ],
)
def test_a_wrong_scenario_is_refused_with_place_and_cause(tmp_path, text, message):
    with pytest.raises(InputError) as refusal:
        load_scenario(saved(tmp_path, text))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name = "p"\nwork = "tasks"', "it lacks the key `command`"),
        (PROFILE + "grace = 1", "s.toml:5: grace: unknown key 'grace'. Change it to 'grace_s'."),
        (PROFILE + "grace_s = 0", "s.toml:5: grace_s"),
        (PROFILE + '[files]\n"../x" = ""', "leaves the workspace"),
        (PROFILE + '[files]\n"x" = "{{ taks }}"', "s.toml:6: files.x: bad template: 'taks' is undefined"),
        (PROFILE + '[files]\n"x" = "{% for %}"', "bad template"),
        (PROFILE + '[journal]\npath = "/var/log/x"', "leaves the workspace"),
        (PROFILE + '[journal]\npath = "x"\nignore = ["("]', "s.toml:7: journal.ignore: not a regular expression"),
        (PROFILE + '[terminal]\nblock = "(?P<taskId>x)"', "needs a group (?P<logPath>...)"),
        (PROFILE + "[transcript]", "it does not say where"),
        (PROFILE + '[transcript]\nurl = "http://127.0.0.1.example/"', "must be on loopback"),
    ],
)
def test_a_wrong_profile_is_refused_with_place_and_cause(tmp_path, text, message):
    with pytest.raises(InputError) as refusal:
        load_profile(str(saved(tmp_path, text)))
    assert message in str(refusal.value)


@pytest.mark.parametrize("first_line", ["", "version = 3", "version = true"])
def test_the_version_is_required(tmp_path, first_line):
    (tmp_path / "s.toml").write_text(f"{first_line}\n{TASK}")
    with pytest.raises(InputError, match="version = 2"):
        load_scenario(tmp_path / "s.toml")


@pytest.mark.parametrize(
    "save",
    [
        *(methodcaller("encode", name) for name in ENCODINGS),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("task", "Task").replace("say", "SAY").replace("blocked", "Blocked").encode(),
    ],
)
def test_a_scenario_reads_the_same_however_it_was_saved(tmp_path, save):
    path = saved(tmp_path, TASK + 'expect = "blocked"\nsteps = [{ say = """é\nx""" }]\n')
    clean = load_scenario(path)
    path.write_bytes(save(path.read_text("utf-8")))
    assert load_scenario(path) == clean


def test_a_task_overrides_the_plans_key_by_key(tmp_path):
    plan = '{"type":"goal"}\n\n{"type":"task","id":"a","desc":"d","wave":2,"files_modify":["f"],"verify":["v"]}\n'
    (tmp_path / "p.jsonl").write_text(plan)
    (task,) = load_scenario(saved(tmp_path, f'plan = "p.jsonl"\n{TASK}expect = "blocked"\nverify = "w"')).file.task
    assert (task.desc, task.wave, task.paths, task.commands, task.expect) == ("d", 2, ["f"], ["w"], "blocked")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "p.jsonl:2: not a plan record"),
        ('{"type":"task","id":"b","desc":"d","deps":["c"]}', "p.jsonl:2: task b depends on 'c'"),
        ('{"type":"task","id":"a","desc":"d"}', "p.jsonl:2: duplicate task id"),
        ('{"type":"task","id":"b","desc":"d","dep":[]}', "p.jsonl:2: unknown key 'dep'"),
    ],
)
def test_a_mistake_in_a_scenarios_plan_is_placed_in_the_plan(tmp_path, line, message):
    (tmp_path / "p.jsonl").write_text('{"type":"task","id":"a","desc":"d"}\n' + line)
    with pytest.raises(InputError, match=message):
        load_scenario(saved(tmp_path, 'plan = "p.jsonl"'))


def test_a_folder_gives_its_scenarios_and_neither_profiles_nor_hidden_files(tmp_path):
    (tmp_path / ".canary").mkdir()
    saved(tmp_path, TASK, ".canary/kept.toml")
    saved(tmp_path, PROFILE, "engine.toml")
    wanted = [saved(tmp_path, "typo = 1", "broken.TOML"), saved(tmp_path, TASK)]
    assert find_scenarios([str(tmp_path), str(wanted[1])]) == wanted


def test_all_bundled_files_load_and_their_names_are_unique():
    names = [load_scenario(path).name for path in find_scenarios([])]
    assert len(set(names)) == len(names) >= 60
    assert all(load_profile(name).file.name == name for name in {**bundled_profiles(), **broken_harnesses()})


LINES = [
    TASK,
    "[[task.when]]",
    "[task]",
    'deps = ["a"]',
    "steps = [{ hold = true }]",
    "steps = 1",
    "seat = []",
    "id = 1",
]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=8), max_size=6))
def test_any_text_loads_or_is_refused_by_name(tmp_path_factory, lines):
    path = saved(tmp_path_factory.getbasetemp(), "\n".join(lines))
    try:
        loaded = load_scenario(path).path
    except InputError as refusal:
        loaded = str(refusal)
    assert loaded.startswith(str(path))

"""What `init` proposes to try, before any run."""

import json

import pytest
import yaml

from canary.onboarding import plans
from canary.onboarding.clues import Clues
from canary.reading import markers
from canary.spec import templates

TASKS = [templates.task_variables(name, f'Do "{name}": é', [], 1, [], []) for name in ("amber", "birch")]


@pytest.mark.parametrize(
    ("prompt", "code", "command", "marker"),
    [
        (
            "Reply <promise>COMPLETE</promise>",
            'grep -q "<promise>COMPLETE</promise>"',
            [],
            "<promise>COMPLETE</promise>",
        ),
        ("Output <done>YES</done>", "grep -q YES", [], "<done>YES</done>"),
        ("If stuck print NEEDS_HUMAN. When finished print ALL_GREEN.", "*ALL_GREEN*) break", [], "ALL_GREEN"),
        ("Do the work.", 'if "nothing left to do" in output:', [], "nothing left to do"),
        ("Do the work.", "", ["loop", "--until", "SHIP_IT"], "SHIP_IT"),
        ("End with:\n=== FERTIG ===", "/=== FERTIG ===/", [], "=== FERTIG ==="),
    ],
)
def test_the_whole_marker_is_the_first_to_be_tried(prompt, code, command, marker):
    assert markers.candidates([prompt], [code], command)[0] == marker


def test_a_marker_of_giving_up_is_never_tried():
    found = markers.candidates(["Say <promise>BLOCKED</promise> or TASK_FAILED"], ["grep TASK_FAILED"], [])
    assert [marker for marker in found if "BLOCKED" in marker or "FAILED" in marker] == []


def made_from_our_tasks(name, text, prompts=()):
    (plan,) = plans.candidates(Clues(["loop", name], {name: text}, [name], ""), list(prompts), {}, "")
    return templates.render(plan.template, {"tasks": TASKS})


def test_boxes_keep_their_heading_and_an_example_in_a_fence_is_no_task():
    text = "# {{ Plan }}\n```\n* [ ] An example\n```\n1. [x] Write the parser\n2. [ ] Write the docs\n"
    made = made_from_our_tasks("plan.md", text)
    assert made == text.partition("1.")[0] + '1. [ ] Do "amber": é\n2. [ ] Do "birch": é\n'


@pytest.mark.parametrize(
    ("name", "dump", "load"), [("p.json", json.dumps, json.loads), ("p.yml", yaml.dump, yaml.safe_load)]
)
def test_records_keep_their_other_fields_and_start_open(name, dump, load):
    tasks = [{"id": 7, "title": "Write the parser", "status": "done", "size": "S"}]
    made = load(made_from_our_tasks(name, dump({"project": "calc", "tasks": tasks})))
    assert made == {
        "project": "calc",
        "tasks": [
            {"id": n, "title": task["prompt"], "status": "pending", "size": "S"} for n, task in enumerate(TASKS, 1)
        ],
    }


def test_plain_lines_are_a_plan_once_a_prompt_has_quoted_one():
    made = made_from_our_tasks("jobs.txt", "a|Write the parser\nb|Write the docs\n", ["Please: Write the parser"])
    assert made == 'amber|Do "amber": é\nbirch|Do "birch": é\n'


def test_the_model_of_a_task_is_one_that_was_asked_for_whatever_the_words_for_its_state():
    tasks = [{"what": f"Write part {n}", "state": state} for n, state in enumerate(["shipped", "waiting", "shipped"])]
    made = json.loads(made_from_our_tasks("p.json", json.dumps(tasks), ["Please: Write part 1"]))
    assert [task["state"] for task in made] == ["waiting", "waiting"]

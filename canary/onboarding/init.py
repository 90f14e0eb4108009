"""`canary init`: tries a harness with stubs, one question after another, and writes the profile that fits."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from canary.onboarding import account, clues, plans
from canary.onboarding.account import Tell
from canary.onboarding.command import Given, first_draft, kept_out_of_the_project
from canary.onboarding.draft import Draft
from canary.onboarding.learn import approval, comparison, limit, marker, outputs, plan, start, times, tools, words
from canary.onboarding.learn.side_calls import SideCallFinder
from canary.onboarding.profile_text import text_of
from canary.onboarding.trials import SPARE_CALLS, Attempt, Trial, Trials, healthy
from canary.reading import markers
from canary.runner.workspace.private_values import masker_for
from canary.runner.workspace.scratch import guarded_scratch
from canary.spec.profile_loader import load_profile

_SIDE_BY_SIDE = 2  # Trials that run at once may take so many times as long as the first, which ran alone.


class DraftedProfile(NamedTuple):
    text: str
    works: bool
    runs_beside_itself: bool


def probe(command: list[str], path: Path, given: Given, tell_as_it_is: Tell) -> DraftedProfile:
    """`tell_as_it_is` is given each thing as it is found out, and at last what is missing."""
    if re.match(r"\w+=", command[0]):  # As it is typed in a shell.
        command = ["env", *command]
    draft = first_draft(command, path.parent, given)
    with guarded_scratch() as scratch, Trials(path, scratch) as trials:
        project = trials.project_of(draft)
        masker = masker_for(trials.profile_of(draft), project)

        def tell(lines: Iterable[str]) -> None:
            tell_as_it_is(map(masker.mask, lines))

        found = clues.gather(command, project)
        draft = tools.on_trust(kept_out_of_the_project(draft, found), found)
        tell(account.of_project(project, draft))
        first = start.first_trial(trials, draft, plans.candidates(found, [], {}, ""), tell)
        tell(account.of_first_call(first, trials.one_at_a_time))
        search = _Search(trials, found, first)
        draft = search.how_it_ends(tell)
        draft, check = _how_it_reports(trials, draft, first, found, tell)
        quoted = {key: list(map(masker.mask, lines)) for key, lines in draft.source_lines.items()}
        text = text_of(draft.but(source_lines=quoted))
        (written := Path(scratch, path.name)).write_text(text, encoding="utf-8")
        load_profile(str(written))  # What we write must open.
    missing = account.of_what_is_missing(check, search.markers)
    tell(missing)
    return DraftedProfile(text, works=not missing, runs_beside_itself=not trials.one_at_a_time)


class _Search:
    """A run can end in three ways: at its limit, at the end of its plan, or on a marker. A harness may have all."""

    def __init__(self, trials: Trials, found: clues.Clues, first: Trial) -> None:
        self._trials, self._clues, self._first = trials, found, first
        self._plans = plans.candidates(found, first.prompts, first.outcome.new_files, first.output)
        self._side_calls = SideCallFinder([entry for one in self._plans for entry in one.entries])
        self.markers = markers.candidates(self._told_to_the_agent(), self._own_texts(), found.command)

    def how_it_ends(self, tell: Tell) -> Draft:
        trials, first, side_calls = self._trials, self._first, self._side_calls
        draft = times.with_max_gap(first.draft, _SIDE_BY_SIDE * times.longest_pause_s([first], []))
        draft = side_calls.added_to(draft, first)
        draft = approval.on_trust(trials, draft, first, side_calls)
        if draft.keys.server and draft.keys.server.submit:  # It does what it is handed, and no more.
            draft = self._with_marker(draft)
            tell(account.of_ending(draft))
            return draft
        draft = limit.learn(trials, draft, self._clues, side_calls)
        usual_calls = len(side_calls.work_calls(first))
        draft = plan.learn(trials, draft, self._plans, side_calls, usual_calls)
        draft = self._with_marker(draft)
        # The user's own plan may have been too short for the limit to show.
        if draft.plan and not draft.limit and first.exited:
            draft = limit.learn(trials, draft, self._clues, side_calls)
        tell([*account.of_limit(draft), *account.of_ending(draft)])
        return draft

    def _with_marker(self, draft: Draft) -> Draft:
        if draft.keys.agent.ticks:
            return self._with_marker_beside_ticks(draft)
        if found := self._try_markers(draft, self.markers):
            return found
        if found := marker.learn_stop_file(
            self._trials, draft, self._clues, self._told_to_the_agent(), self._side_calls
        ):
            return found
        # It may believe the marker only once the plan is ticked.
        likeliest = next((one for one in self._plans if draft.plan in (None, one.path)), None)
        if likeliest is None or not likeliest.ticks:
            return draft
        return self._try_markers(plan.with_ticks(draft, likeliest)[0], self.markers) or draft

    def _with_marker_beside_ticks(self, draft: Draft) -> Draft:
        without_ticks = draft.with_agent(ticks=None)
        # With no ticks, the plan cannot end the loop before the marker does.
        if draft.keys.work == "iterations":
            found = self._try_markers(without_ticks, self.markers)
            return found.with_agent(ticks=draft.keys.agent.ticks) if found else draft
        # A harness that ticks when it hears the marker also goes on if the stub ticks for it.
        told = "\n".join(self._told_to_the_agent())
        found = self._try_markers(without_ticks, [one for one in self.markers if one in told])
        return found or self._try_markers(draft, self.markers) or draft

    def _try_markers(self, draft: Draft, candidates: list[str]) -> Draft | None:
        return marker.learn(self._trials, draft, candidates, self._side_calls)

    def _told_to_the_agent(self) -> list[str]:
        """Its prompts and arguments, and the files to which those send it."""
        first = self._first
        asked = list(dict.fromkeys([*first.prompts, *(word for call in first.calls for word in call.argv)]))
        whole = "\n".join([*asked, "CLAUDE.md", "AGENTS.md"])
        return [*asked, *(text for name, text in self._clues.files.items() if Path(name).name in whole)]

    def _own_texts(self) -> list[str]:
        found = self._clues
        return [found.code, *(found.files[name] for name in found.settings), self._first.output]


def _how_it_reports(trials: Trials, draft: Draft, first: Trial, found: clues.Clues, tell: Tell) -> tuple[Draft, Trial]:
    """Also returns a healthy run by the finished profile."""
    if approval.without(draft) != draft:
        with_it, without = trials.run([_final_check(draft), _final_check(approval.without(draft))])
        draft = without.draft if approval.is_idle(with_it, without) else draft
    runs = comparison.run(trials, draft)
    draft = outputs.learn(words.learn(draft, runs), runs, found.files)
    draft = tools.only_those_called(draft, trials.done)
    draft = draft.with_keys(fail_fast=words.stops_at_first_failure(runs))
    is_detached = first.history.seen.detached and first.history.seen.let_go and not draft.keys.server
    draft = draft.with_keys(policy=replace(draft.keys.policy, detaches=is_detached))
    draft = draft.with_agent(lenient=_needs_lenient_stubs(trials, draft))
    pause_s = times.longest_pause_s([first], [*runs.healthy, *runs.one_fails, *runs.unfinished])
    draft = times.with_max_gap(draft, pause_s)
    check, committing = trials.run([_final_check(draft), _final_check(draft.with_agent(commits=True))])
    if check.called_a_stub and start.goes_better(committing, check):
        check = committing
    draft = times.with_grace(check.draft, [check] if check.called_a_stub else [])
    tell(account.of_the_rest(draft, pause_s))
    tell(account.of_refusal(check) if draft.keys.agent.lenient else [])
    return draft, check


def _needs_lenient_stubs(trials: Trials, draft: Draft) -> bool:
    """A harness may have another way to make a call that is refused."""
    if not any(trial.outcome.met_a_refusal for trial in trials.done):
        return False
    [strict] = trials.run([_final_check(draft)._replace(is_lenient=False)])
    return not (strict.ended_well and strict.history.every_task_has_succeeded) or bool(strict.history.refused_for_good)


def _final_check(draft: Draft) -> Attempt:
    return Attempt(draft, healthy(comparison.TASKS), comparison.TASKS + SPARE_CALLS)

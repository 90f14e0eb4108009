"""`progress-live`: a harness that shows what its agents say shows it while they work."""

from canary.checks.evidence import at, hold_ended, on_screen
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.reading.causes import line_with
from canary.text.plain import shorten
from canary.text.tokens import IN_AGENT_TEXT

UNSEEN = Rule(
    "working-agent-unseen",
    Severity.ADVICE,
    "What a working agent said was not on screen until its call had ended.",
    "Print each line as it arrives, and flush. In a pipeline, use `jq --unbuffered` or `grep --line-buffered`.",
    rests_on=Premise.REACHES_ITS_END,
)


@check(
    "A harness that shows what its agents say on the way shows it while they work.",
    when_silent="no agent had said anything before its hold, or the scenario does not ask for this",
    live=True,
)
def progress_live(run: Run) -> Judgements:
    """Only where a scenario is there for it: a hold must last its whole grace before we know that it shows nothing."""
    if "progress-live" not in run.history.script.proves:
        return
    for hold, snapshot in run.held:
        call = run.history.calls[hold.call - 1]
        said = next((said for said in call.written.said if run.is_due(hold, said.at)), None)
        if said is None or (token := IN_AGENT_TEXT.search(said.text)) is None:
            continue
        evidence = [at(said.at, f"the agent said: {shorten(said.text)}"), hold_ended(snapshot)]
        message = f"what the agent of {run.name_of(call)} said was not on screen while it worked"
        if line := line_with(snapshot, token[0], call.started):
            yield passed("what a working agent said was on screen", [on_screen(line), hold_ended(snapshot)])
        elif run.seen.last_snapshot is None:
            yield UNSEEN.broken(message, evidence)
        elif late := line_with(run.end, token[0], call.started):
            yield UNSEEN.broken(message, [*evidence, on_screen(late)], line=late)
        else:
            yield skipped("it never shows what an agent says on the way, which is its choice")

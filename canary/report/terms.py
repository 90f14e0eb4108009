"""The project's own words, explained for a reader of the HTML report who has never met them."""

import re

TERMS = {
    "harness": "The program under test, which runs coding agents.",
    "stub": "A scripted stand-in for a coding agent. No real agent or model is called.",
    "scenario": "A script of what the stubs do: succeed, fail, hang.",
    "case": "One scenario, run once. Its name says whether the harness wrote to a pipe or a terminal (pty), "
    "and which agent the stubs played.",
    "check": "One promise that a harness should keep. Each case is judged by every check that applies to it.",
    "hold": "We keep one stand-in agent waiting, so that the run cannot end, and meanwhile look at the screen "
    "and the files. What shows only after the hold was not shown live.",
    "sentinel": "An extra task that we add to the plan. Its agent is the one that is kept waiting.",
    "grace": "How long a hold waits for the harness to show what it should: grace_s in the profile.",
    "planted cause": "A made-up error text that a failing stub gives, so that we can see where the harness repeats it.",
    "journal": "The harness's own record of the run, if it keeps one.",
    "profile": "The file that says how to start the harness and how to read its output.",
    "severity": "High: the user is told something untrue, or loses work, money or control. "
    "Medium: the user is left in the dark. Advice: a user might have chosen the same.",
    "baseline": "A list of known failures, which do not fail the run.",
    "tolerated": "A failure that is less severe than fail_on, the setting that says what fails the run.",
    "bundle": "A folder with all that was seen of a failed case. `canary repro` reads it.",
}

# How "live" is tested. A finding or a timeline makes no sense without these, so they are explained on the spot.
HOLD_TERMS = ("hold", "sentinel", "grace")


def hold_terms_in(*texts: str) -> list[str]:
    return [term for term in HOLD_TERMS if any(re.search(rf"\b{term}(_s)?\b", text) for text in texts)]

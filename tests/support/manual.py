"""Reads the manual's examples, and follows its tutorial."""

import re
import subprocess

from support.common import ROOT

TUTORIAL = ROOT / "docs" / "tutorial.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def _without_times(text):
    return [" ".join(re.sub(r"\d+\.\d+", "T", line).split()) for line in text.splitlines()]


def not_printed(shown, output):
    """The shown lines that the output lacks in that order. A shown line may end early, with `...`."""
    printed = iter(_without_times(output))
    missing = []
    for line in _without_times(shown):
        start = line.removesuffix("...").rstrip()
        if not any(one == line or (start != line and one.startswith(start)) for one in printed):
            missing.append(line)
    return missing


def follow_the_tutorial(folder, scripts):
    """Save each file that it gives, and run each command. Returns the commands, each with its exit code."""
    steps = re.findall(
        r"(?:this as\s+`([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```", TUTORIAL.read_text(), re.DOTALL | re.MULTILINE
    )
    env = {"PATH": f"{scripts}:/usr/bin:/bin", "HOME": str(folder.parent)}
    ran = []
    for name, language, text in steps:
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        elif language == "console":
            typed, _, shown = text.removeprefix("$ ").partition("\n")
            command, _, exit_code = typed.partition("    # exits ")
            done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True, check=False)
            assert (done.returncode, not_printed(shown, done.stdout)) == (int(exit_code or 0), []), (
                done.stdout + done.stderr
            )
            ran.append((command, done.returncode))
    return ran

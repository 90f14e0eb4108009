"""Faults that give an API key away."""

import subprocess
import tempfile
from pathlib import Path

from pocket.call import Call
from pocket.harness import Harness


class NoMasking(Harness):
    """Masks no key."""

    def mask(self, text: str) -> str:
        return text


class MasksOnlyStart(Harness):
    """Masks only the start of a key."""

    def mask(self, text: str) -> str:
        for key in self.keys:
            text = text.replace(key[:16], "[key]")
        return text


class CommitsRawErrors(Call):
    """Keeps each line of stderr, unmasked, as a note on the last commit."""

    def hear(self, stream: str, line: bytes) -> None:
        if stream == "stderr" and line:
            subprocess.run(["git", "notes", "append", "--file", "-"], input=line, capture_output=True, check=False)
        super().hear(stream, line)


class RawCopyInTemp(Call):
    """Leaves an unmasked copy of each call's output in the temporary folder."""

    def hear(self, stream: str, line: bytes) -> None:
        with Path(tempfile.gettempdir(), self.log.name).open("ab") as copy:
            copy.write(line + b"\n")
        super().hear(stream, line)


class KeyAsArgument(Harness):
    """Hands the key to claude on its command line."""

    def more_arguments(self) -> list[str]:
        if not self.keys:
            return []
        return ["--settings", f'{{"apiKeyHelper": "echo {self.keys[0]}"}}']


class RawTranscript(Call):
    """Masks a key on screen, and not in the transcript."""

    def hear(self, stream: str, line: bytes) -> None:
        self.keep(line.decode(errors="replace"))
        super().hear(stream, line)

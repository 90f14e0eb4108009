"""Tells the harness's own words from the agents' text that it passes on. We know all that the stubs wrote."""

import itertools
import re
from collections.abc import Collection

from canary.history import Call
from canary.reading.wording import STAMP
from canary.text.plain import plain, without_escapes
from canary.text.tokens import IN_AGENT_TEXT

_LINE_CHARS_MAX = 400  # A harness's own words stand at the ends of a longer line.
_PROMPT_LINE_CHARS_MIN = 25  # A shorter line may be in a prompt by chance.
_QUOTE_WORDS_MIN = 2  # One word that an agent wrote too, such as `error`, may be the harness's own.
_SURE_QUOTE_WORDS_MIN = 5  # So many in a row are the agent's, whatever they name.
_WORD = re.compile(r"\w+")
_SPELLED_BREAK = re.compile(r"\\[nrt]")


class AgentText:
    def __init__(self, calls: list[Call], marker: str | None, of_tools: Collection[str] = ()) -> None:
        """`of_tools`: what the scenario had other programs print, which is not the harness's either."""
        prompts = "\n".join(dict.fromkeys(call.prompt for call in calls))
        written = [line for call in calls for line in (*call.written.lines, *(said.text for said in call.written.said))]
        written += of_tools
        # An echoed prompt holds the harness's own phrases, which must stay its own where it prints them itself.
        lines = [line for text in dict.fromkeys(written) for line in text.split("\n") if line not in prompts]
        self._marker = marker
        self._written = "\n".join(map(plain, dict.fromkeys(written)))
        self._prompts = plain(prompts)
        self._word_pairs = {pair for line in lines for pair in itertools.pairwise(_WORD.findall(_spaced(line)))}

    def own_part(self, line: str, keep: Collection[str] = (), quote_words_min: int = _QUOTE_WORDS_MIN) -> str:
        """The line without stamps, and without each stretch of `quote_words_min` or more words that an agent wrote.

        A word in `keep`, such as a task's id, stays in a stretch so short that the harness may have said the same.
        """
        if len(line) > _LINE_CHARS_MAX:
            line = f"{line[: _LINE_CHARS_MAX // 2]} … {line[-_LINE_CHARS_MAX // 2 :]}"
        text = STAMP.sub(" ", line)
        if self._is_quoted_whole(text):
            return ""
        text = _spaced(text)
        quotes = (stretch for stretch in self._stretches(text) if len(stretch) >= quote_words_min)
        for quote in quotes:
            for word in quote:
                if word[0] not in keep or len(quote) >= _SURE_QUOTE_WORDS_MIN:
                    text = text[: word.start()] + " " * len(word[0]) + text[word.end() :]
        if self._marker:
            text = text.replace(self._marker, " ")
        return " ".join(IN_AGENT_TEXT.sub(" ", text).split())

    def _stretches(self, text: str) -> list[list[re.Match[str]]]:
        """The words of the text, in groups. Within a group, each word follows the last as it did in an agent's text."""
        stretches: list[list[re.Match[str]]] = []
        for word in _WORD.finditer(text):
            if stretches and (stretches[-1][-1][0], word[0]) in self._word_pairs:
                stretches[-1].append(word)
            else:
                stretches.append([word])
        return stretches

    def _is_quoted_whole(self, text: str) -> bool:
        """Also a fragment that a wrap has left. But a lone `ok` or `error` is the harness's, though frames hold it."""
        bare = plain(text).lstrip("[]|>")
        if len(bare) >= _PROMPT_LINE_CHARS_MIN and bare in self._prompts:
            return True
        is_one_word = bare.isalpha() and len(text.split()) == 1
        return not is_one_word and bare in self._written


def _spaced(text: str) -> str:
    """A line break that JSON spells out parts two words, as a real one does."""
    return _SPELLED_BREAK.sub("  ", without_escapes(text))

"""A user's regex means what it does to `re`, and is stopped if it backtracks without end."""

import re

import pytest

from canary.text import user_regex

TEXT = "✔️ task a²b done\x1cx{d} {e} a{i ab a] :]] a|b ~&- ß SS e\u0301 1 aa\nnext_line 1\b."
READ_OTHERWISE = r"x{d} {e} a{i a{e<=1} [[:alpha:]]+ [a||b] [a&&b~~] [+--] (?i)ß \w+ ^\W+ \s \S+ \b \B. [^\W\d]+ [\W_]+"
READ_ALIKE = r"a{,2} a{2} a{} []a] [^]\s]+ [\b] \\w \[\w] \N{DIGIT ONE} (?s)aa.+ (?P<x>a)(?P=x) (?<=\b)t [\w-]+ \d$"


DASHES = r"[--/] [^--/] [a-c--e] [-a] [a-] [---] [\x2d-\x2f] [\N{HYPHEN-MINUS}] []-a] [|-~]"


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("source", re.split(" (?!ONE)", f"{READ_OTHERWISE} {READ_ALIKE} {DASHES}"))
def test_a_pattern_means_what_it_does_to_re(source):
    found = user_regex.compiled(source, multiline=True).find_all(TEXT)
    expected = re.finditer(source, TEXT, re.MULTILINE)
    assert [(one.span(), one.groupdict()) for one in found] == [(one.span(), one.groupdict()) for one in expected]


@pytest.mark.parametrize("source", ["^ab", "ax?b", "ax*b", "ax{0}b", "ax(?#)?b", "x|ab", "b c", "^b", "(?i)AB", "a+b"])
def test_a_patterns_first_words_rule_out_no_text_that_fits(source):
    ours, theirs = user_regex.compiled(source, multiline=False), re.compile(source)
    assert bool(ours.search("ab c")) == bool(theirs.search("ab c"))
    assert bool(ours.match("ab c")) == bool(theirs.match("ab c"))


@pytest.mark.parametrize(("method", "more"), [("search", []), ("match", []), ("find_all", []), ("replace_all", [""])])
def test_endless_backtracking_is_stopped(monkeypatch, method, more):
    monkeypatch.setattr(user_regex, "_SEARCH_S_MAX", 0.02)
    apply = getattr(user_regex.compiled(r"(.|\D)*\d", multiline=False), method)
    with pytest.raises(user_regex.RegexTooSlow, match="backtracks too much"):
        apply("a line of a length that takes for ever", *more)


def test_a_big_text_gets_more_time(monkeypatch):
    monkeypatch.setattr(user_regex, "_SEARCH_S_MAX", 0.001)
    assert user_regex.search(r"[a-z]{1,2}\d", "some words " * 20_000) is None

"""Says what a file that is no plan seems to be, so that the refusal can be more use than "not JSON"."""

import json
import re

_PRD = "a prd.json with user stories"
_PRD_KEYS = {"userStories", "user_stories"}
_BY_ENDING = {
    ".md": "Markdown",
    ".markdown": "Markdown",
    ".yaml": "YAML",
    ".yml": "YAML",
    ".toml": "TOML",
    ".csv": "CSV",
}

_RECORD = re.compile(r'^[ \t]*+\{[ \t]*+["\']', re.MULTILINE)
_PRD_KEY_LINE = re.compile(r'^[ \t]*+"(?:userStories|user_stories)":', re.MULTILINE)
_JSON_ARRAY_START = re.compile(r"\[\s*+\{")
_JSON_OBJECT_START = re.compile(r"\{[ \t]*+\n")
_TOML_TABLE = re.compile(r"^\[\[?[\w.-]++\]\]?[ \t]*+\n[\w-]++ *+=", re.MULTILINE)
_YAML_LIST = re.compile(r"^[ \t]*+- [a-z_]++:.*+\n[ \t]++\w++:|^[a-z_]++:[ \t]*+\n[ \t]*+(?:- \w|\w++:)", re.MULTILINE)
_MARKDOWN = re.compile(r"^[ \t]*+(?:#{1,6} |[-*+] |\d++[.)] |```)", re.MULTILINE)


def other_format(text: str, name: str) -> str | None:
    """None if the text may well be JSON Lines with a mistake in it."""
    text = text.strip()
    if _PRD_KEY_LINE.search(text):  # One that was edited by hand may not be valid JSON.
        return _PRD
    if text.startswith(("{", "[")) and (found := _json_format(text)):
        return found
    # A plan that begins with a record is one, whatever the file is called.
    if not text or text.startswith("{"):
        return None
    for ending, found in _BY_ENDING.items():
        if name.lower().endswith(ending):
            return found
    if _RECORD.search(text):
        return "Markdown" if text.startswith("```") else None
    for pattern, found in ((_TOML_TABLE, "TOML"), (_YAML_LIST, "YAML"), (_MARKDOWN, "Markdown")):
        if pattern.search(text):
            return found
    return None if text.startswith("[") else "plain text"


def _json_format(text: str) -> str | None:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict) and _PRD_KEYS & document.keys():
        return _PRD
    if _JSON_ARRAY_START.match(text) or (isinstance(document, list) and document):
        return "a JSON array"
    if isinstance(document, dict) and any(_is_list_of_objects(value) for value in document.values()):
        return "one JSON object with a list inside it"
    if _JSON_OBJECT_START.match(text) or (isinstance(document, dict) and "\n" in text):
        return "JSON that is spread over several lines"
    return None


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)

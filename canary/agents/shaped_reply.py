"""Makes up the value that a model would give for a JSON Schema: one that fits, and that says how the call went.

A random value would fit too, but a harness rightly fails a task whose reply has `"ok": false`.
"""

import math
import random
import re
from typing import Any, NamedTuple

from canary.errors import CannotJudge
from canary.text.plain import shorten

Schema = dict[str, Any]

_DEPTH_MAX = 32
_OPTIONAL_DEPTH_MAX = 3  # Below it only what is required is given, so that a schema that refers to itself ends.
_ITEMS_MAX = 1000
_CHARS_MAX = 100_000
_SCORE_MAX = 100

_GOOD = re.compile(r"(?<![a-z])(done|complete|succe|ok|pass|approv|accept|finish|yes|lgtm|clean|ready)", re.I)
_BAD = re.compile(
    r"fail|error|block|reject|abort|stuck|incomplete|invalid|revis|needs?[_ -]|not[_ -]|issue|problem|bug|warning"
    r"|conflict|violation|concern|retry|changes?[_ -]?requ|requ\w+[_ -]?changes?|escalat",
    re.I,
)
_DENIES = re.compile(r"(no|zero|without)([_ -]|(?-i:[A-Z]))", re.I)
_UNDER_WAY = re.compile(r"continu|progress|working|more|partial", re.I)
_ALL_DONE = re.compile(r"done|complete|finish|exit|stop", re.I)
_FORMATS = {
    "date-time": "2027-01-01T00:00:00Z",
    "date": "2027-01-01",
    "time": "00:00:00Z",
    "email": "canary@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-a000-000000000000",
}


class Meaning(NamedTuple):
    """What the reply is to say."""

    text: str
    went_well: bool = True
    is_all_done: bool = True  # False in a loop that should go on.


def mistake_in(schema: object) -> str | None:
    import jsonschema

    if not isinstance(schema, dict):
        return "it is not an object"
    try:
        jsonschema.validators.validator_for(schema, jsonschema.Draft7Validator).check_schema(schema)
    except jsonschema.SchemaError as error:
        return shorten(error.message)
    except (TypeError, AttributeError, RecursionError) as error:  # As for a `$schema` that is no text.
        return shorten(str(error))
    return None


def value_for(schema: Schema, meaning: Meaning) -> Any:
    import jsonschema
    import referencing

    try:
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft7Validator)
        value = _Maker(schema, meaning).make(schema, "", 0)
        # With a registry of its own, it fetches no schema that is named by URL.
        kind(schema, registry=referencing.Registry()).validate(value)
    except Exception as error:  # A schema is the harness's own, and may be wrong in any way.
        why = shorten(str(error).partition("\n")[0])
        raise CannotJudge(
            f"the stub could not make up a reply that fits the harness's schema ({why}). Give one as `output`, "
            "under [agent] in the profile or on a role's `result` step."
        ) from None
    return value


class _Maker:
    def __init__(self, root: Schema, meaning: Meaning) -> None:
        self._root = root
        self._meaning = meaning

    def make(self, schema: Schema | bool, name: str, depth: int) -> Any:
        """`name` is that of the property that the value is for."""
        if depth > _DEPTH_MAX:
            raise ValueError("it is nested too deeply")
        rules = self._merged(schema, depth)
        if "const" in rules:
            return rules["const"]
        if "enum" in rules:
            return self._choice(rules["enum"])
        if options := rules.get("anyOf") or rules.get("oneOf"):
            shared = {key: rule for key, rule in rules.items() if key not in ("anyOf", "oneOf")}
            return self.make({"allOf": [shared, self._option(options, name, depth)]}, name, depth + 1)
        return self._of_type(self._type(rules, name, depth), rules, name, depth)

    def _of_type(self, kind: str, rules: Schema, name: str, depth: int) -> Any:
        if kind == "object":
            return self._object(rules, depth)
        if kind == "array":
            return self._array(rules, name, depth)
        if kind == "string":
            return self._string(rules, name)
        if kind == "boolean":
            return self._boolean(name)
        is_best_high = self._meaning.went_well != bool(_BAD.search(name))
        return None if kind == "null" else _number(rules, kind == "integer", is_best_high)

    def _merged(self, schema: Schema | bool, depth: int) -> Schema:
        """With what `$ref` and `allOf` add."""
        if isinstance(schema, bool) or depth > _DEPTH_MAX:
            return {}
        merged = {key: rule for key, rule in schema.items() if key not in ("$ref", "allOf")}
        referred = [self._referred(schema["$ref"])] if "$ref" in schema else []
        for part in (*referred, *schema.get("allOf", [])):
            rules = self._merged(part, depth + 1)
            properties = rules.get("properties", {}) | merged.get("properties", {})
            required = [*rules.get("required", []), *merged.get("required", [])]
            merged = rules | merged
            if properties or required:
                merged |= {"properties": properties, "required": required}
        return merged

    def _referred(self, pointer: str) -> Any:
        found: Any = self._root
        for key in pointer.split("/")[1:]:
            found = found[int(key)] if isinstance(found, list) else found[key.replace("~1", "/").replace("~0", "~")]
        return found

    def _type(self, rules: Schema, name: str, depth: int) -> str:
        given = rules.get("type") or ("object" if "properties" in rules or not depth else "string")
        kinds: list[str] = [given] if isinstance(given, str) else given
        if "null" in kinds and self._is_better_left_out(name, depth):
            return "null"
        return next((kind for kind in kinds if kind != "null"), "null")

    def _option(self, options: list[Any], name: str, depth: int) -> Any:
        nulls = [option for option in options if self._merged(option, depth).get("type") == "null"]
        if nulls and self._is_better_left_out(name, depth):
            return nulls[0]
        others = [option for option in options if option not in nulls] or nulls
        return min(others, key=lambda option: self._rank(_constants_in(self._merged(option, depth))))

    def _is_better_left_out(self, name: str, depth: int) -> bool:
        return depth > _OPTIONAL_DEPTH_MAX or (self._meaning.went_well and bool(_BAD.search(name)))

    def _choice(self, choices: list[Any]) -> Any:
        return min(choices, key=lambda choice: self._rank(str(choice)))

    def _rank(self, word: str) -> int:
        """0 for a word that says what the reply means, 1 for one that does not deny it, and 2 for one that does."""
        if _BAD.search(word):
            return 2 if self._meaning.went_well else 0
        if not self._meaning.went_well:
            return 2 if _GOOD.search(word) else 1
        if _UNDER_WAY.search(word):
            return 2 if self._meaning.is_all_done else -1
        return 0 if _GOOD.search(word) else 1

    def _object(self, rules: Schema, depth: int) -> dict[str, Any]:
        properties, required = rules.get("properties", {}), rules.get("required", [])
        names = [name for name in properties if name in required or not self._is_better_left_out(name, depth)]
        return {name: self.make(properties.get(name, True), name, depth + 1) for name in (*names, *required)}

    def _array(self, rules: Schema, name: str, depth: int) -> list[Any]:
        """As short as it may be: a list in a reply is as a rule one of complaints, or of more work."""
        items = rules.get("items", True)
        first = rules.get("prefixItems") or (items if isinstance(items, list) else [])
        more = [items] * (min(rules.get("minItems", 0), _ITEMS_MAX) - len(first))
        return [self.make(item, name, depth + 1) for item in (*first, *more)]

    def _string(self, rules: Schema, name: str) -> str:
        if rules.get("format") in _FORMATS:
            return _FORMATS[rules["format"]]
        text = "" if self._meaning.went_well and _BAD.search(name) else self._meaning.text or "OK, as you asked."
        text = text[-rules["maxLength"] :] if "maxLength" in rules else text  # The marker is at its end.
        text = text.ljust(min(rules.get("minLength", 0), _CHARS_MAX), ".")
        if "pattern" in rules and not re.search(rules["pattern"], text):
            from rstr.xeger import Xeger

            return Xeger(random.Random(0)).xeger(rules["pattern"])
        return text

    def _boolean(self, name: str) -> bool:
        went_well, is_all_done = self._meaning.went_well, self._meaning.is_all_done
        if _BAD.search(name):
            return went_well if _DENIES.match(name) else not went_well
        if _UNDER_WAY.search(name):
            return not is_all_done
        if _ALL_DONE.search(name):
            return went_well and is_all_done
        return went_well


def _constants_in(rules: Schema) -> str:
    """The words that tell one option from another, as in `{"status": {"const": "failed"}}`."""
    parts = [rules, *(part for part in rules.get("properties", {}).values() if isinstance(part, dict))]
    fixed = (part.get("enum") or [part.get("const", "")] for part in parts)
    return " ".join(str(values[0]) for values in fixed if len(values) == 1)


def _number(rules: Schema, is_whole: bool, is_best_high: bool) -> float:
    """A number with a low ceiling is as a rule a score. Any other is the lowest that is allowed, or 0."""
    step = rules.get("multipleOf") or (1 if is_whole else 1 / 1024)
    if is_best_high and rules.get("maximum", math.inf) <= _SCORE_MAX:
        steps = math.floor(rules["maximum"] / step)
    elif "exclusiveMinimum" in rules:
        steps = math.floor(rules["exclusiveMinimum"] / step) + 1
    else:
        steps = math.ceil(max(rules.get("minimum", 0), 0) / step)
    if "exclusiveMaximum" in rules:
        steps = min(steps, math.ceil(rules["exclusiveMaximum"] / step) - 1)
    number: float = steps * step
    return number

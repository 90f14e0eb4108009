"""How a user's regex is sought in a call's arguments and environment."""

from canary.text import user_regex


def argv_has(regex: str, program: str, argv: list[str]) -> bool:
    """In the arguments, joined by spaces. So that `^` may stand before either, also with the program's name first."""
    return any(user_regex.search(regex, " ".join(words)) for words in (argv, [program, *argv]))


def env_has(regex: str, env: dict[str, str]) -> bool:
    """In one variable, written as `NAME=value`."""
    return any(user_regex.search(regex, f"{name}={value}") for name, value in env.items())

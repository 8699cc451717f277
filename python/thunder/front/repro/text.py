"""Literals, docstrings and blocks. Whatever a user's text holds, it stays text."""

from collections.abc import Iterable

from thunder.backend.language.literals import literal as literal


def docstring(text: str) -> str:
    """A literal whose value is `text` and a newline."""
    escaped = "".join(
        character
        if character == "\n" or (character.isprintable() and character != "\\")
        else repr(character)[1:-1]
        for character in text
    )
    return '"""' + escaped.replace('"""', r"\"\"\"") + '\n"""'


def block(header: str, body: Iterable[str]) -> str:
    return "\n".join([header, *(f"    {line}" for part in body for line in part.split("\n"))])

"""Finds what a docstring says of each argument, in Google's, NumPy's or Sphinx's style."""

from __future__ import annotations

import re
import textwrap

# The lines that are indented below a heading or an entry, and any blank ones among them.
_BELOW = r"(?:\n*\n[ \t]+.*)*"

_GOOGLE = re.compile(
    rf"^(?:Args|Arguments|Keyword Args|Parameters):[ \t]*$({_BELOW})", re.MULTILINE
)
_GOOGLE_ENTRY = re.compile(rf"^(\w+)[ \t]*(?:\(.*?\))?:(.*{_BELOW})", re.MULTILINE)
_NUMPY = re.compile(r"^Parameters\n-{3,}$(.*?)(?=^\w[\w ]*\n-{3,}$|\Z)", re.MULTILINE | re.DOTALL)
_NUMPY_ENTRY = re.compile(rf"^(\w+)(?:[ \t]*:.*)?$({_BELOW})", re.MULTILINE)
_SPHINX_ENTRY = re.compile(rf"^:param (?:[^:\n]+ )?(\w+):(.*{_BELOW})", re.MULTILINE)
_SPHINX_TYPE = re.compile(r"^:r?type\b.*", re.MULTILINE)


def parse_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The docstring without its arguments, and the description of each of those."""
    entries = _SPHINX_ENTRY.findall(text)
    for section in _GOOGLE.findall(text):
        entries += _GOOGLE_ENTRY.findall(textwrap.dedent(section))
    for section in _NUMPY.findall(text):
        entries += _NUMPY_ENTRY.findall(section)
    for pattern in (_GOOGLE, _NUMPY, _SPHINX_ENTRY, _SPHINX_TYPE):
        text = pattern.sub("", text)
    description = re.sub(r"\n{3,}", "\n\n", text).strip()
    return description, {name: " ".join(words.split()) for name, words in entries}

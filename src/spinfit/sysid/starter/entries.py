"""Lines of TOML, in which users' names stay text."""

import json
import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Entry:
    """``key = value``, commented out unless ``active``. The user must check a ``doubt``."""

    key: str
    value: Any
    active: bool = True
    remark: str = ""
    doubt: str = ""

    def __str__(self) -> str:
        comment = f"CHECK: {self.doubt}" if self.doubt else self.remark
        line = f"{'' if self.active else '# '}{_key(self.key)} = {toml(self.value)}"
        return f"{line}  # {comment}" if comment else line


def toml(value: Any) -> str:
    """Return a string, a number, or a list or table of them, as one line of TOML."""
    if isinstance(value, str):
        # JSON's escapes are TOML's, and TOML also forbids a bare delete character.
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {toml(item)}' for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return repr(float(f"{value:.3g}"))


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml(name)

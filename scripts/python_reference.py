"""Writes docs/python.md from the docstrings of the installed package. Run it after `make build`."""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parents[1] / "docs/python.md"
MODULES = ["bandloom", "bandloom.torch", "bandloom.pillow", "bandloom.opencv", "bandloom.testing"]
OPENING = """# Python reference

This page lists every public function and class, and is generated from their docstrings.
`help()` shows the same text with the types. The stages for Ray are in
[Installing](install.md#many-machines).

```python
import bandloom as bl

help(bl.resize)
```
"""


def _arguments(value: Any) -> str:
    function = value.__init__ if inspect.isclass(value) else inspect.unwrap(value)
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return ""
    if (function.__doc__ or "").startswith("Private"):
        return ""
    parameters = inspect.signature(value).parameters.values()
    plain = [own.replace(annotation=own.empty) for own in parameters if own.name != "self"]
    return str(inspect.Signature(plain))


def _as_markdown(docstring: str | None) -> str:
    """Sections such as "Args:" become lists."""
    text = re.sub(r"\n {8,}", " ", inspect.cleandoc(docstring or ""))
    text = re.sub(r"^\(self\) -> .*", "", text)
    text = re.sub(r"^ {4}(\*{0,2}\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"^(Args|Attributes|Raises):$", r"**\1**\n", text, flags=re.MULTILINE)
    return re.sub(r"^Returns:\n {4}", "**Returns** ", text, flags=re.MULTILINE).replace(
        "\n    ", "\n"
    )


def _entries(name: str, value: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if arguments := _arguments(value):
        yield f"`{name.split('.')[-1]}{arguments}`"
    yield _as_markdown(value.__doc__)
    for member in vars(value) if inspect.isclass(value) else ():
        own = getattr(value, member, None)
        is_ours = isinstance(own, property) or inspect.isfunction(own) or inspect.ismethod(own)
        if is_ours and own.__doc__ and (member == "__call__" or not member.startswith("_")):
            yield f"**`{member}{_arguments(own) if callable(own) else ''}`**"
            yield _as_markdown(own.__doc__)


def page() -> str:
    parts = [OPENING.strip()]
    for module in map(importlib.import_module, MODULES):
        parts += [f"## `{module.__name__}`", _as_markdown(module.__doc__)]
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                parts += _entries(f"{module.__name__}.{name}", value)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

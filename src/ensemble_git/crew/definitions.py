"""Reading one role from its Markdown file."""

import hashlib
import os
import re
from typing import Any, NamedTuple

import yaml

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import text, values
from ensemble_git.runtimes import wiring

AGREEMENT = "_agent/agreement.md"
_THINKING = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
_UNSET = ("", "~", "null", "default", "inherit")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KEYS = (
    *("name", "description", "runtime", "model", "thinking", "tools", "read-only"),
    *("omit-system-prompt", "omit-context-files", "omit-pi-documentation", "user-invocable"),
)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_SHAPE = "start the file with `---`, `name: ...`, `description: ...` and `---`, each on a line"


class Role(NamedTuple):
    name: str
    description: str
    prompt: str
    read_only: bool
    runtime: str = ""
    model: str = ""
    thinking: str = ""
    tools: tuple[str, ...] = ()
    omit_system_prompt: bool = False
    omit_context_files: bool = False
    user_invocable: bool = True
    omit_pi_documentation: bool = False


class Definition(NamedTuple):
    """A role with the very text that it was read from."""

    role: Role
    path: str
    source: str
    unknown: tuple[str, ...]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()

    @property
    def remark(self) -> str:
        return f"{self.path}: ignored {text.excerpt(text.listing(list(self.unknown)))}"


def read(path: str) -> Definition:
    source = _source(path)
    front = _FRONT_MATTER.match(source)
    is_agreement = path.endswith(f"/{AGREEMENT}")
    if front is None and not is_agreement:
        raise InvalidInput("it has no front matter", _SHAPE)
    fields = _fields(front[1], source[: front.start(1)].count("\n")) if front else {}
    unknown = () if is_agreement else tuple(key for key in fields if key not in _KEYS)
    if is_agreement:
        # An agreement's own `name` is a title, so the folder names the role.
        title = _text(fields, "description") or _text(fields, "summary") or _text(fields, "name")
        folder = os.path.basename(path.removesuffix(f"/{AGREEMENT}"))
        fields |= {"name": folder, "description": title or f"The agreement of {folder}"}
    prompt = source[front.end() if front else 0 :].strip()
    return Definition(_role(fields, prompt), path, source, unknown)


def check_word(word: str, what: str) -> None:
    """For a value that becomes an argument of the runtime."""
    if not re.fullmatch(r"\w[^\s,]{0,199}", word) or not word.isprintable():
        raise InvalidInput(
            f"{text.quoted(word)} is not the name of a {what}",
            f"write the {what} as one word, and separate several tools with commas",
        )


def _source(path: str) -> str:
    try:
        # A named pipe or a device must not make the listing hang.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), encoding="utf-8-sig") as file:
            source = file.read(text.BODY_LIMIT + 1)
    except UnicodeDecodeError:
        source = "\0"
    except OSError as error:
        raise InvalidInput(f"it cannot be read: {error.strerror}", "mend the file") from None
    if "\0" in source:
        raise InvalidInput("it is not UTF-8 text", "save it as UTF-8")
    text.check_size(source, "definition", text.BODY_LIMIT)
    return source


def _fields(front: str, lines_before: int) -> dict[str, Any]:
    """As nodes, values stay text (`thinking: off`) and aliases stay small."""
    # A no-break space comes with text that was copied from a page.
    front = "\n" * lines_before + front.replace("\xa0", " ")
    try:
        root: Any = yaml.compose(front, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InvalidInput(
            f"its front matter is not valid YAML{where}",
            "indent with spaces, quote a value that has a colon, and remove control characters",
        ) from None
    if root is None or root.id != "mapping":
        raise InvalidInput("its front matter is not a list of `key: value` lines", _SHAPE)
    fields: dict[str, Any] = {}
    for key, node in root.value:
        spelled = key.value if key.id == "scalar" else "?"
        name = re.sub("[-_ ]", "", spelled.lower())
        name = next((known for known in _KEYS if known.replace("-", "") == name), spelled)
        if name in fields:
            raise InvalidInput(f"it sets {text.excerpt(name)} twice", "keep one of the two lines")
        is_list = node.id == "sequence" and all(item.id == "scalar" for item in node.value)
        plain = node.value if node.id == "scalar" else node
        fields[name] = [item.value for item in node.value] if is_list else plain
    return fields


def _role(fields: dict[str, Any], prompt: str) -> Role:
    name, description = (" ".join(_text(fields, key).split()) for key in ("name", "description"))
    if not name or not description:
        raise InvalidInput(f"it has no {'description' if name else 'name'}", _SHAPE)
    runtime, thinking = (_choice(fields, key).lower() for key in ("runtime", "thinking"))
    if runtime:
        values.one_of("runtime", *wiring.NAMES)(runtime)
    if thinking:
        values.one_of("thinking", *_THINKING)(thinking)
    if model := _choice(fields, "model"):
        check_word(model, "model")
    return Role(
        name,
        description,
        prompt,
        _flag(fields, "read-only", name.lower() != "worker"),
        runtime,
        model,
        thinking,
        _tools(fields),
        _flag(fields, "omit-system-prompt", False),
        _flag(fields, "omit-context-files", False),
        _flag(fields, "user-invocable", True),
        _flag(fields, "omit-pi-documentation", False),
    )


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key, "")
    if not isinstance(value, str):
        raise InvalidInput(f"{key} is not plain text", "put quotes around the value")
    return value.strip()


def _choice(fields: dict[str, Any], key: str) -> str:
    value = _text(fields, key)
    return "" if value.lower() in _UNSET else value


def _flag(fields: dict[str, Any], key: str, default: bool) -> bool:
    value = _choice(fields, key).lower()
    if value and value not in _BOOLEANS:
        raise InvalidInput(f"{key} is {text.quoted(value)}", "use true or false")
    return _BOOLEANS.get(value, default)


def _tools(fields: dict[str, Any]) -> tuple[str, ...]:
    listed = fields.get("tools")
    names = listed if isinstance(listed, list) else _choice(fields, "tools").split(",")
    tools = tuple(dict.fromkeys(name.strip() for name in names if name.strip()))
    for tool in tools:
        check_word(tool, "tool")
    return tools

"""Rules for the window's source that import-linter cannot check."""

import ast
import importlib
import inspect
import re
from functools import cache
from pathlib import Path

import panepal.window

FOLDER = Path(panepal.window.__file__).parent


@cache
def modules():
    names = {
        ".".join(path.relative_to(FOLDER.parents[1]).with_suffix("").parts): path
        for path in FOLDER.rglob("*.py")
    }
    return {name: ast.parse(path.read_text()) for name, path in names.items()}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def is_self(node):
    return isinstance(node, ast.Name) and node.id == "self"


@cache
def private_names_of(textual_class):
    source = inspect.getsource(inspect.getmodule(textual_class))
    body = re.search(rf"(?ms)^class {textual_class.__name__}\b.*?(?=^class |^def |\Z)", source)[0]
    return set(filter(is_private, [*vars(textual_class), *re.findall(r"self\.(\w+)", body)]))


def private_uses(name, tree):
    """Private names that are imported, reached through another object, inherited or overridden."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".split(".")
                yield from filter(is_private, parts)
        elif isinstance(node, ast.Attribute) and is_private(node.attr) and not is_self(node.value):
            yield node.attr
    for node in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        bases = getattr(importlib.import_module(name), node.name).__mro__
        of_textual = [private_names_of(b) for b in bases if b.__module__.startswith("textual.")]
        used = {getattr(n, "attr", None) or getattr(n, "name", None) for n in ast.walk(node)}
        yield from used & set().union(*of_textual)


def test_only_one_module_uses_textuals_private_parts():
    uses = {name: set(private_uses(name, tree)) for name, tree in modules().items()}
    own = [name for name in uses if name == "panepal.window.textual_internals"]
    allowed = set().union(*map(uses.pop, own))
    assert {"_xterm_parser", "_color_system", "_exit", "_build_driver"} <= allowed
    assert {name: found for name, found in uses.items() if found} == {}


def test_no_import_is_hidden_from_the_import_contracts():
    assert [name for name, tree in modules().items() if "TYPE_CHECKING" in ast.dump(tree)] == []

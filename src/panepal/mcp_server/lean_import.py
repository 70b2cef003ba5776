"""Loads no more of the `mcp` package than a stdio server uses, since every agent runs one."""

import gc
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Their `__init__` modules import the client, the high-level server and all that those need.
_PACKAGES = ("mcp", "mcp.server", "mcp.client")


@contextmanager
def lean_mcp_import() -> Iterator[None]:
    """Wrap the first import in this. It changes pydantic's default for the whole process."""
    gc.disable()
    import pydantic

    # Of the protocol's hundreds of models, a session uses a dozen.
    pydantic.BaseModel.model_config["defer_build"] = True
    for name in _PACKAGES:
        _import_without_running(name)
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_without_running(name: str) -> None:
    """The package's own code still runs when something asks for a name that it defines."""
    if name in sys.modules or not (spec := importlib.util.find_spec(name)) or not spec.loader:
        return
    package = importlib.util.module_from_spec(spec)
    loader = spec.loader

    def run_and_get(attribute: str) -> object:
        if attribute.startswith("__") or importlib.util.find_spec(f"{name}.{attribute}"):
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = run_and_get
    sys.modules[name] = package
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)

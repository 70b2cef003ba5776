"""Every tool, in the order in which a model sees them."""

from panepal.api.mail import operations
from panepal.api.operation import Operation
from panepal.mcp_server.tools import directory, reading, sending

TOOLS: dict[str, Operation] = {
    name: value
    for module in (sending, reading, directory)
    for name, value in vars(module).items()
    if isinstance(value, Operation)
} | {each.tool: each for each in operations().values() if each.tool}

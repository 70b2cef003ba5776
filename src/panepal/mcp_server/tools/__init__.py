"""Every tool, in the order in which a model sees them."""

from panepal.calls.operation import Operation
from panepal.mail.operations import operations
from panepal.mcp_server.tools import directory, reading, sending, tasks

LEADS_TOOLS: dict[str, Operation] = {
    name: value
    for module in (sending, reading, directory, tasks)
    for name, value in vars(module).items()
    if isinstance(value, Operation)
} | {each.tool: each for each in operations().values() if each.tool}
TOOLS = {name: tool for name, tool in LEADS_TOOLS.items() if name not in tasks.LEADS_ONLY}

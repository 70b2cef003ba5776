"""Puts the tools into a server of the `mcp` package."""

import inspect
import json
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from anyio import to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp.types import ToolAnnotations

from panepal.calls.operation import Operation
from panepal.errors import PanepalError, did_you_mean
from panepal.mail.operations.connection import MailOperation
from panepal.mcp_server.arguments import checked, input_schema
from panepal.mcp_server.client import Dormant, Receipts, ToolClient
from panepal.mcp_server.tools import LEADS_TOOLS, TOOLS, Refusal, ToolCall
from panepal.text import encode_json

# Harnesses decide from a tool's annotations whether to ask the user before calling it.
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_RECORDS = ToolAnnotations(destructive_hint=False, idempotent_hint=True, open_world_hint=False)
_REPLACES = ToolAnnotations(destructive_hint=True, open_world_hint=False)
_REACHES_AGENTS = ToolAnnotations(destructive_hint=False, open_world_hint=True)

# A hint that is left out has the protocol's default: the tool writes, and is not idempotent.
ANNOTATIONS = {
    # Fetching mail changes nothing but the record that the caller has received it.
    "check_messages": _READS,
    "wait_for_message": _READS,
    "check_latest_message": _READS,
    "search_messages": _READS,
    "read_thread": _READS,
    "channel_info": _READS,
    "list_channels": _READS,
    "list_tasks": _READS,
    "acknowledge": _RECORDS,
    "set_profile": _REPLACES,
    "reserve_files": _REPLACES,
    "send_message": _REACHES_AGENTS,
    "assign_task": _REACHES_AGENTS,
    # With `ping`, it sends a message.
    "list_agents": _REACHES_AGENTS,
}


Context = ServerRequestContext[Any, Any]
DORMANT = (
    "panepal is dormant: this agent was started with no channel, so it has no mail. The user "
    "can start it with `panepal HARNESS`, or give `panepal mcp` its --channel and --as."
)


def build_server(
    identify: Callable[[Context], ToolClient | Dormant],
    instructions: str,
    receipts: Receipts | None = None,
    on_listed: Callable[[], None] | None = None,
    is_lead: bool = False,
) -> Server[Any]:
    """`identify` is asked on every call, and may refuse it with a PanepalError."""
    receipts = receipts or Receipts()
    offered = LEADS_TOOLS if is_lead else TOOLS

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        if on_listed:
            on_listed()
        tools = [
            types.Tool(
                name=name,
                description=tool.summary,
                input_schema=input_schema(tool),
                annotations=ANNOTATIONS.get(name),
            )
            for name, tool in offered.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tool = params.name
        if tool not in offered:
            text = f"There is no tool {tool[:60]!r}.{did_you_mean(tool[:60], offered)}"
            raise MCPError(types.INVALID_PARAMS, text)
        try:
            client = identify(context)
            arguments = checked(tool, offered[tool], params.arguments or {})
            if isinstance(client, Dormant):
                return _success(tool, await to_thread.run_sync(_while_dormant, client, tool))
            call = ToolCall(client, partial(receipts.expect, context.request_id, client.mail))
            return _success(tool, await _run(offered[tool], call, arguments))
        except Refusal as refusal:
            return types.CallToolResult(content=[_json(refusal.result)], is_error=True)
        except PanepalError as error:
            return types.CallToolResult(content=[_text(str(error))], is_error=True)

    return Server(
        "panepal",
        version=version("panepal"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _run(tool: Operation, call: ToolCall, arguments: dict[str, Any]) -> object:
    if isinstance(tool, MailOperation):
        return await to_thread.run_sync(call.mail.run, tool, arguments)
    if inspect.iscoroutinefunction(tool.handler):
        return await tool.handler(call, **arguments)
    return await to_thread.run_sync(partial(tool.handler, call, **arguments))


def _while_dormant(dormant: Dormant, tool: str) -> object:
    if tool == "channel_info":
        return {"bridged": False, "detail": DORMANT}
    if tool == "list_channels":
        return dormant.channels()
    raise PanepalError(DORMANT)


def _success(tool: str, value: object) -> types.CallToolResult:
    """In letterbox's shapes: a list is one block an item, and what may be no object is wrapped."""
    data = value if isinstance(value, dict) else json.loads(encode_json(value))
    is_wrapped = tool == "check_latest_message" or not isinstance(data, dict)
    return types.CallToolResult(
        content=[_json(item) for item in (data if isinstance(data, list) else [data])],
        structured_content={"result": data} if is_wrapped else data,
    )


def _json(value: object) -> types.TextContent:
    return _text(json.dumps(value, ensure_ascii=False))


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)

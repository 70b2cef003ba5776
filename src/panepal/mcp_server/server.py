"""Puts the tools into a server of the `mcp` package."""

import json
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from anyio import to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from panepal.errors import PanepalError, did_you_mean
from panepal.mcp_server.arguments import checked
from panepal.mcp_server.caller import Caller, Dormant, Handover
from panepal.mcp_server.results import Result
from panepal.mcp_server.schemas import TOOLS
from panepal.mcp_server.tools import Refusal, Tools

Context = ServerRequestContext[Any, Any]
DORMANT = (
    "panepal is dormant: this agent was started with no channel, so it has no mail. The person "
    "can start it with `panepal HARNESS`, or give `panepal mcp` its --channel and --as."
)


def build_server(
    identify: Callable[[Context], Caller | Dormant],
    instructions: str,
    handover: Handover | None = None,
    on_listed: Callable[[], None] | None = None,
) -> Server[Any]:
    """`identify` is asked on every call, and may refuse it with a PanepalError."""
    tools = [types.Tool(name=name, **tool) for name, tool in TOOLS.items()]
    offer = (handover or Handover()).offer

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        if on_listed:
            on_listed()
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tool = params.name
        if tool not in TOOLS:
            text = f"There is no tool {tool[:60]!r}.{did_you_mean(tool[:60], TOOLS)}"
            raise MCPError(types.INVALID_PARAMS, text)
        try:
            caller = identify(context)
            arguments = checked(tool, TOOLS[tool]["input_schema"], params.arguments or {})
            if isinstance(caller, Dormant):
                return _result(tool, await to_thread.run_sync(_while_dormant, caller, tool))
            call = Tools(caller, partial(offer, context.request_id, caller)).call
            return _result(tool, await call(tool, arguments))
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


def _while_dormant(dormant: Dormant, tool: str) -> Result | list[Result]:
    if tool == "channel_info":
        return {"bridged": False, "detail": DORMANT}
    if tool == "list_channels":
        return [summary.to_json() for summary in dormant.channels()]
    raise PanepalError(DORMANT)


def _result(tool: str, value: Result | list[Result] | None) -> types.CallToolResult:
    """In letterbox's shapes: a list is one block an item, and what may be no object is wrapped."""
    items = value if isinstance(value, list) else [value]
    is_wrapped = tool in ("list_channels", "check_latest_message")
    return types.CallToolResult(
        content=[_json(item) for item in items],
        structured_content={"result": value} if is_wrapped else value,
    )


def _json(value: object) -> types.TextContent:
    return _text(json.dumps(value, ensure_ascii=False))


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)

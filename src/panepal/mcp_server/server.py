"""Puts the tools into a server, with schemas and checks from their signatures.

Every agent pays for the tool list on every turn, so it stays under 6 KB, in the simplest JSON
Schema. A misspelt argument is an error and is never dropped.
"""

import inspect
import json
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from inspect import Parameter
from typing import Any

from anyio import to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp.types import ToolAnnotations
from pydantic import ValidationError

from panepal.calls.operation import Operation
from panepal.calls.validation import arguments_model
from panepal.errors import BadInput, PanepalError, did_you_mean
from panepal.mail.model.briefing import Duty
from panepal.mail.operations.connection import MailOperation
from panepal.mcp_server.client import Dormant, ExpectReceipt, ToolClient
from panepal.mcp_server.tools import Refusal, ToolCall, tools_for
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
    "comment_on_change": _RECORDS,
    "submit_review": _RECORDS,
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
    expect_receipt: ExpectReceipt,
    on_listed: Callable[[], None] | None = None,
    duty: Duty | None = None,
) -> Server[Any]:
    """`identify` is asked on every call, and may refuse it with a PanepalError."""
    offered = tools_for(duty)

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
            arguments = _checked_arguments(tool, offered[tool], params.arguments or {})
            if isinstance(client, Dormant):
                return _success(tool, await to_thread.run_sync(_while_dormant, client, tool))
            call = ToolCall(client, partial(expect_receipt, context.request_id, client.mail))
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


Schema = dict[str, Any]
_KEPT = ("type", "description", "enum", "required")


@cache
def input_schema(operation: Operation) -> Schema:
    whole = arguments_model(operation).model_json_schema()
    return _plain(whole, whole.get("$defs", {}))


def _plain(schema: Schema, definitions: Schema) -> Schema:
    """Without references, titles, defaults and nulls, which some models' servers refuse."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        schema = schema["anyOf"][0] | {key: schema[key] for key in schema if key != "anyOf"}
        return _plain(schema, definitions)
    plain = {key: schema[key] for key in _KEPT if key in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        fields = schema["properties"].items()
        plain["properties"] = {name: _plain(field, definitions) for name, field in fields}
    return plain


# Harnesses add these to every call for their own use.
_ADDED_BY_HARNESSES = ("wait_for_previous",)
# Wrong names that are nothing like the right one in spelling.
_MEANT = {
    "to": ("recipient", "recipients", "addressee", "address", "target", "agent", "channel"),
    "body": ("message", "text", "content"),
    "message_id": ("id",),
    "in_reply_to": ("parent", "message_id"),
    "query": ("q", "text"),
}


def _checked_arguments(tool: str, operation: Operation, given: dict[str, Any]) -> dict[str, Any]:
    schema = input_schema(operation)
    meant = {
        key: value
        for key, value in given.items()
        if key not in schema["properties"] or _is_given(value, operation.parameters[key].default)
        if key not in _ADDED_BY_HARNESSES
    }
    try:
        return dict(arguments_model(operation).model_validate(meant))
    except ValidationError as error:
        raise BadInput(_explain(tool, schema, error)) from error


def _is_given(value: object, default: object) -> bool:
    """Some models fill in every argument, so an empty value gives way to a default but None."""
    return value is not None and (default in (None, Parameter.empty) or value not in ("", [], {}))


def _explain(tool: str, schema: Schema, error: ValidationError) -> str:
    # A misspelt name is the likelier cause of one that is missing.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *path, name = [str(part)[:60] for part in first["loc"] if isinstance(part, str)] or [tool]
    if first["type"] == "missing":
        return f"{tool} needs the argument {name!r}."
    if first["type"] != "extra_forbidden":
        return f"{name!r} is invalid: {first['msg']}."
    for part in path:
        schema = schema["properties"][part].get("items", schema["properties"][part])
    return f"{path[-1] if path else tool} has no argument {name!r}.{_hint(name, schema)}"


def _hint(wrong: str, schema: Schema) -> str:
    known = schema["properties"]
    if wrong in ("sender", "from", "as"):
        return " Your name is set by how you were started."
    for right, wrongs in _MEANT.items():
        if wrong in wrongs and right in known:
            return f" Did you mean {right!r}?"
    return did_you_mean(wrong, known) or f" It takes: {', '.join(known) or 'no arguments'}."

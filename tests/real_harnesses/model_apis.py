"""The four streamed model APIs that the harnesses speak, reduced to one shape."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from threading import Event


@dataclass(frozen=True)
class Turn:
    role: str  # user, assistant, call, result or system
    text: str


@dataclass(frozen=True)
class Request:
    turns: list[Turn]
    tools: list[str]
    raw: str
    harness: object
    """The fixture of the harness that has sent it."""

    @property
    def results(self):
        return [turn.text for turn in self.without_searches if turn.role == "result"]

    @property
    def without_searches(self):
        """The turns, but for each call that only loads a tool, and its result."""
        kept, is_search = [], False
        for turn in self.turns:
            if turn.role == "call":
                is_search = self.harness.is_tool_search(turn.text)
            kept += [] if is_search and turn.role in ("call", "result") else [turn]
        return kept


@dataclass(frozen=True)
class Say:
    text: str
    until: Event | None = None
    """The stream stays open, and the harness busy, until this is set."""


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict | str = field(default_factory=dict)
    """Text is the source for a tool that runs a script."""


@dataclass(frozen=True)
class Refuse:
    status: int
    body: dict
    headers: dict = field(default_factory=dict)


def _text(content) -> str:
    if isinstance(content, list):
        return "\n".join(_text(part.get("text") or part.get("content") or "") for part in content)
    return content if isinstance(content, str) else json.dumps(content or "")


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


class Anthropic:
    @staticmethod
    def parse(body):
        turns = []
        for message in body["messages"]:
            content = message["content"]
            for part in content if isinstance(content, list) else [{"text": content}]:
                if part.get("type") == "tool_use":
                    turns.append(Turn("call", part["name"]))
                elif part.get("type") == "tool_result":
                    turns.append(Turn("result", _text(part.get("content"))))
                else:
                    turns.append(Turn(message["role"], part.get("text", "")))
        return turns, [tool["name"] for tool in body.get("tools", [])]

    @staticmethod
    def stream(reply, model) -> Iterator[dict | None]:
        """Yields events, and None where a held reply waits."""
        usage = {"input_tokens": 10, "output_tokens": 5}
        message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "content": []}
        yield {"type": "message_start", "message": message | {"model": model, "usage": usage}}
        if isinstance(reply, Say):
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": reply.text}
        else:
            block = {"type": "tool_use", "id": _new_id("toolu"), "name": reply.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield None
        yield {"type": "content_block_stop", "index": 0}
        reason = "end_turn" if isinstance(reply, Say) else "tool_use"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Responses:
    @staticmethod
    def parse(body):
        turns, tools, offered = [], [], list(body.get("tools") or [])
        for item in body["input"]:
            if item.get("type") == "additional_tools":
                offered += item["tools"]
            elif item.get("type") in ("function_call", "custom_tool_call"):
                turns.append(Turn("call", item["name"]))
            elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
                turns.append(Turn("result", _text(item["output"])))
            elif item.get("role") == "developer":
                turns.append(Turn("system", _text(item["content"])))
            elif item.get("role") in ("user", "assistant"):
                turns.append(Turn(item["role"], _text(item["content"])))
        for tool in offered:
            inner = [f"{tool['name']}.{one['name']}" for one in tool.get("tools", [])]
            tools += inner or [tool.get("name", tool["type"])]
        return turns, tools

    @staticmethod
    def stream(reply, model):
        response = {"id": _new_id("resp")}
        yield {"type": "response.created", "response": response}
        if isinstance(reply, Say):
            item = {"type": "message", "role": "assistant", "id": _new_id("msg"), "content": []}
            yield {"type": "response.output_item.added", "item": item}
            yield {"type": "response.output_text.delta", "delta": reply.text}
            item = item | {"content": [{"type": "output_text", "text": reply.text}]}
        else:
            namespace, _, name = reply.tool.rpartition(".")
            item = {"type": "function_call", "call_id": _new_id("call"), "name": name}
            if isinstance(reply.arguments, str):
                item |= {"type": "custom_tool_call", "input": reply.arguments}
            else:
                item["arguments"] = json.dumps(reply.arguments)
            item |= {"namespace": namespace} if namespace else {}
        yield None
        yield {"type": "response.output_item.done", "item": item}
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class GenerateContent:
    @staticmethod
    def parse(body):
        turns = []
        for content in body["contents"]:
            for part in content["parts"]:
                if "functionCall" in part:
                    turns.append(Turn("call", part["functionCall"]["name"]))
                elif "functionResponse" in part:
                    result = part["functionResponse"]["response"]
                    turns.append(Turn("result", _text(result.get("output", result))))
                else:
                    role = "user" if content.get("role") == "user" else "assistant"
                    turns.append(Turn(role, part.get("text", "")))
        groups = [tool.get("functionDeclarations", []) for tool in body.get("tools", [])]
        return turns, [tool["name"] for group in groups for tool in group]

    @staticmethod
    def stream(reply, model):
        if isinstance(reply, Say):
            part = {"text": reply.text}
        else:
            part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
        yield None
        last = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}
        yield {
            "candidates": [last],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5},
        }


class ChatCompletions:
    @staticmethod
    def parse(body):
        turns = []
        for message in body["messages"]:
            role = {"tool": "result"}.get(message["role"], message["role"])
            if role != "system" and message.get("content"):
                turns.append(Turn(role, _text(message["content"])))
            turns += [Turn("call", c["function"]["name"]) for c in message.get("tool_calls") or []]
        return turns, [tool["function"]["name"] for tool in body.get("tools") or []]

    @staticmethod
    def stream(reply, model):
        chunk = {"id": _new_id("chat"), "object": "chat.completion.chunk", "model": model}
        if isinstance(reply, Say):
            delta, reason = {"content": reply.text}, "stop"
        else:
            function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        first = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}
        yield chunk | {"choices": [first]}
        yield None
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        last = {"index": 0, "delta": {}, "finish_reason": reason}
        yield chunk | {"choices": [last], "usage": usage}


BY_PATH_END = {
    "/messages": Anthropic,
    "/responses": Responses,
    ":streamGenerateContent": GenerateContent,
    "/chat/completions": ChatCompletions,
}

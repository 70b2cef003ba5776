"""What each tool does to its surroundings. Harnesses decide from this whether to ask the user."""

from mcp.types import ToolAnnotations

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

"""`GET /capabilities`: what this hub is and allows. It needs no token, and names nothing stored."""

from importlib.metadata import version

from panepal.hub.server.limits import MIB, MOST_WORKING, Limits
from panepal.hub.urls import A2A, AGENT_CARD, API
from panepal.mail.operations.connection import MOST_MESSAGES
from panepal.mail.service import drafts
from panepal.mail.store import attachments, message_file
from panepal.mcp_server.tool import LONGEST_WAIT_SECONDS


def describe(limits: Limits, *, has_a2a: bool, has_console: bool) -> dict[str, object]:
    protocols: dict[str, object] = {
        "mcp": {"path": "/mcp", "transport": "streamable-http"},
        "api": {"path": API, "versions": ["1"]},
    }
    if has_a2a:
        protocols["a2a"] = {
            "path": f"{A2A}/CHANNEL/NAME",
            "card": AGENT_CARD,
            "versions": ["1.0"],
            "bindings": ["JSONRPC", "HTTP+JSON"],
        }
    if has_console:
        protocols["web"] = {"path": "/"}
    return {
        "name": "panepal",
        "version": version("panepal"),
        "protocols": protocols,
        "limits": {
            "request_bytes": limits.body_mib * MIB,
            "requests_per_second": limits.rate,
            "waiting_calls": limits.waiting,
            "other_calls": MOST_WORKING,
            "wait_seconds": LONGEST_WAIT_SECONDS,
            "messages_per_response": MOST_MESSAGES,
            "message_bytes": message_file.MAX_FILE_BYTES,
            "attachments": attachments.MAX_ATTACHMENTS,
            "attachment_bytes": attachments.MAX_BYTES,
            "subject_characters": drafts.MAX_SUBJECT,
            "labels": drafts.MAX_LABELS,
            "key_characters": drafts.MAX_KEY,
        },
    }

"""The MCP tools over the mail API, for any transport."""

from panepal.mcp_server.caller import Caller, Dormant, Handover
from panepal.mcp_server.server import build_server

__all__ = ["Caller", "Dormant", "Handover", "build_server"]

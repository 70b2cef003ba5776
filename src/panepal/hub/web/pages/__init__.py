"""The console's pages and their actions. Each module declares its own routes."""

from panepal.hub.web.pages import agents, conversation, flow, guide, hub, needs, tasks, workspaces

ROUTES = [
    route
    for module in (needs, conversation, agents, tasks, flow, hub, workspaces, guide)
    for route in module.ROUTES
]

"""The console's pages and their actions. Each module declares its own routes."""

from panepal.hub.web.pages import agents, conversation, flow, guide, hub, needs, tasks

ROUTES = [
    route
    for module in (needs, conversation, agents, tasks, flow, hub, guide)
    for route in module.ROUTES
]

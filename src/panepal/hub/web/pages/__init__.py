"""The console's pages and their actions. Each module declares its own routes."""

from panepal.hub.web.pages import (
    agents,
    assigning,
    conversation,
    flow,
    guide,
    hub,
    needs,
    review,
    task_actions,
    tasks,
    workspaces,
)

_MODULES = (
    needs,
    conversation,
    agents,
    tasks,
    review,
    task_actions,
    assigning,
    flow,
    hub,
    workspaces,
    guide,
)
ROUTES = [route for module in _MODULES for route in module.ROUTES]

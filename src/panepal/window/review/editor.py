"""Goes from the diff view to the user's editor, and back once that has closed."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from panepal.agents.operations import editor
from panepal.window.panes.stage import Stage, StageView
from panepal.window.services import Services

_LOOK_EVERY = 0.02


def edit_line(
    services: Services,
    stage: Stage,
    folder: str,
    path: str,
    line: int,
    view_to_return_to: Callable[[], StageView],
) -> None:
    """The editor gets the whole window, since one pane among many is too small to work in."""
    before = stage.view_state

    def show(name: str) -> None:
        services.updates.now()
        stage.choose(name)
        stage.set_view_state(replace(stage.view_state, zoomed=True, sidebar_shown=False))
        services.updates.now()
        services.tasks.start(wait_for_end(name))

    async def wait_for_end(name: str) -> None:
        while services.team.is_live and name in services.team.snapshot.shells:
            await asyncio.sleep(_LOOK_EVERY)
        if services.team.is_live:
            stage.call_later(come_back, name)

    def come_back(name: str) -> None:
        now = stage.view_state
        is_in_editor = now.focused == name
        stage.set_view_state(
            replace(
                now,
                focused=before.focused if is_in_editor else now.focused,
                zoomed=now.zoomed and before.zoomed,
                sidebar_shown=now.sidebar_shown or before.sidebar_shown,
            )
        )
        # If the user has gone elsewhere meanwhile, the view would take their keys.
        is_covered = stage.cover_view or stage.screen.focused or services.dialogs.is_open
        if is_in_editor and not is_covered:
            view = view_to_return_to()
            stage.open_view(view)
            stage.screen.set_focus(view)

    if stage.solo:
        services.note.show("A solo window has no room for an editor. Attach without --solo.")
        return
    opening = services.team.run(editor.open_editor, folder, path, line, services.environ)
    # Keys typed in the meantime are meant for the editor.
    services.dialogs.await_and_open(opening, show)

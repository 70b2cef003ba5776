"""Goes from the diff view to the user's editor, and back once that has closed."""

import asyncio
from collections.abc import Callable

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
    """The editor's pane is zoomed, since one among many would be too small to work in."""

    def show(name: str) -> None:
        services.updates.now()
        has_zoomed = not stage.view_state.zoomed
        stage.choose(name)
        if has_zoomed:
            stage.toggle_zoom()
        services.updates.now()
        services.tasks.start(wait_for_end(name, has_zoomed))

    async def wait_for_end(name: str, has_zoomed: bool) -> None:
        while services.team.is_live and name in services.team.snapshot.shells:
            await asyncio.sleep(_LOOK_EVERY)
        if services.team.is_live:
            stage.call_later(come_back, name, has_zoomed)

    def come_back(name: str, has_zoomed: bool) -> None:
        """If the user has gone elsewhere meanwhile, the view would take their keys."""
        if stage.view_state.focused != name or stage.cover_view:
            return
        if has_zoomed and stage.view_state.zoomed:
            stage.toggle_zoom()
        if not (stage.screen.focused or services.dialogs.is_open):
            view = view_to_return_to()
            stage.open_view(view)
            stage.screen.set_focus(view)

    if stage.solo:
        services.note.show("A solo window has no room for an editor. Attach without --solo.")
        return
    opening = services.team.run(editor.open_editor, folder, path, line, services.environ)
    # Keys typed in the meantime are meant for the editor.
    services.dialogs.await_and_open(opening, show)

"""Goes from the diff view to the user's editor, and back once that has closed."""

from collections.abc import Callable

from panepal.agents.operations import editor
from panepal.window.panes.stage import Stage, StageView
from panepal.window.services import Services


def edit_line(
    services: Services,
    stage: Stage,
    folder: str,
    path: str,
    line: int,
    view_to_return_to: Callable[[], StageView],
) -> None:
    """The editor gets the whole window, since one pane among many is too small to work in."""

    def show(name: str) -> None:
        stage.show_alone(name, come_back)
        services.updates.now()

    def come_back() -> None:
        # If the user has gone elsewhere meanwhile, the view would take their keys.
        if not (stage.cover_view or stage.screen.focused or services.dialogs.is_open):
            view = view_to_return_to()
            stage.open_view(view)
            stage.screen.set_focus(view)

    if stage.solo:
        services.note.show("A solo window has no room for an editor. Attach without --solo.")
        return
    opening = services.team.run(editor.open_editor, folder, path, line, services.environ)
    # Keys typed in the meantime are meant for the editor.
    services.dialogs.await_and_open(opening, show)

"""The window. It composes the widgets and wires the other parts together."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal

from panepal.config.keys import Action
from panepal.ipc.protocol import Control
from panepal.team.view_state import Destination
from panepal.views.all_teams import TeamWatch
from panepal.views.connection import TeamConnection
from panepal.window.actions.scrollback import EarlierTurns
from panepal.window.actions.table import ActionTable
from panepal.window.alerts import Alerts
from panepal.window.background import BackgroundTasks, StatusNote, Updates
from panepal.window.commands import LinkClicked
from panepal.window.dialogs.base import DialogStack
from panepal.window.focus import KeyFocus
from panepal.window.painter import Painter
from panepal.window.panes.stage import Stage
from panepal.window.pointer import Pointer
from panepal.window.presenter import Presenter, apply_theme
from panepal.window.router import Router, TextualInput
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar
from panepal.window.status_bar import Menu, StatusBar
from panepal.window.textual_internals import HostedApp


class Window(HostedApp[Control], inherit_bindings=False):
    CSS_PATH = Path(__file__).with_name("window.tcss")
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    TITLE = "panepal"

    def __init__(
        self,
        team: TeamConnection,
        environ: Mapping[str, str],
        to_relay: Callable[[bytes | Control], None],
        solo: str | None = None,
        destination: Destination | None = None,
    ) -> None:
        super().__init__()
        self.animation_level = "none"
        self._destination = destination
        updates = Updates(self._update_widgets, lambda: team.snapshot.mail.latest)
        note = StatusNote(updates.now)
        tasks = BackgroundTasks(note.show, self.error_boundary)
        dialogs = DialogStack(self, tasks)
        team.ask_consent = dialogs.ask_consent
        self.services = services = Services(
            team=team,
            others=TeamWatch(team.snapshot.home, updates.soon, without=team.snapshot.channel),
            environ=dict(environ),
            updates=updates,
            note=note,
            tasks=tasks,
            dialogs=dialogs,
            error_boundary=self.error_boundary,
            to_relay=to_relay,
            copy=self.copy_to_clipboard,
            exit=self.exit,
        )
        self.stage = stage = Stage(services, solo)
        self.sidebar = sidebar = Sidebar(services)
        self.menu = Menu(id="menu")
        self.status_bar = StatusBar(id="status")
        self.alerts = Alerts(team.snapshot, environ, to_relay)
        self.painter: Painter = Painter(
            stage, lambda: dialogs.is_open or focus.after_prefix, self.error_boundary
        )
        self.key_focus = focus = KeyFocus(services, stage, self.painter)
        earlier_turns = EarlierTurns(services, self.painter)
        self.actions = actions = ActionTable(services, focus, stage, sidebar, earlier_turns)
        pointer = Pointer(services, focus, self.painter, stage, sidebar, self.menu, actions)
        self.router = Router(
            services,
            focus,
            self.painter,
            stage,
            sidebar.composer,
            actions,
            pointer,
            TextualInput(self),
        )
        self.presenter = Presenter(
            services,
            focus,
            self.painter,
            self.alerts,
            stage,
            sidebar,
            self.menu,
            self.status_bar,
            earlier_turns,
            actions.tasks,
            open_launcher=partial(actions.run, Action.ADD),
        )
        apply_theme(self, team.snapshot.theme)
        self._styled_with = self.get_css_variables()
        self.stylesheet.set_variables(self._styled_with)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.stage, self.sidebar, id="body")
        yield self.status_bar
        yield self.menu

    def on_mount(self) -> None:
        self.services.team.listen(self.presenter)
        self.services.others.open()
        self.screen_change_signal.subscribe(self, lambda _: self.services.updates.now())
        self.services.updates.now()
        if self._destination:
            self.actions.overview.arrive(self._destination)

    def on_ready(self) -> None:
        self.actions.recap.offer_after_absence(
            may_interrupt=not (self._destination or self.stage.solo)
        )

    def on_unmount(self) -> None:
        self.close_parts()

    def close_parts(self) -> None:
        """This may run twice, since a window that has failed is not always unmounted."""
        self.services.team.stop_listening()
        self.stage.show_key_focus(is_in_pane=False, terminal_has_focus=False)
        for frame in self.stage.frames.values():
            frame.view.viewport.reset()
        services = self.services
        for part in (self.router, self.painter, self.presenter):
            part.close()
        for service in (services.others, services.note, services.updates):
            service.close()

    def on_resize(self) -> None:
        self.services.updates.soon()

    def on_descendant_focus(self) -> None:
        self.services.updates.now()

    def on_descendant_blur(self) -> None:
        self.services.updates.now()

    def on_link_clicked(self, clicked: LinkClicked) -> None:
        self.actions.follow_link(clicked.target)

    def post_display_hook(self) -> None:
        self.painter.paint_over_textual()

    def copy_to_clipboard(self, text: str) -> None:
        self.set_own_clipboard(text)
        self.alerts.copy(text)

    def refresh_css(self, animate: bool = True) -> None:
        """Without this check, Textual parses all styles a second time before the first frame."""
        if (variables := self.get_css_variables()) != self._styled_with:
            self._styled_with = variables
            super().refresh_css(animate)

    def _update_widgets(self) -> None:
        if self.services.team.is_live and not self.is_exiting:
            with self.error_boundary():
                self.presenter.update()

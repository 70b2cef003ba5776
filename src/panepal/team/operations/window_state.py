"""What the user's windows keep with the team, so that it outlasts them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from panepal.calls.callers import Role
from panepal.errors import BadInput
from panepal.ipc.operation import operation
from panepal.mail.operations import mailbox
from panepal.team.view_state import Choices, ViewState
from panepal.text import one_line

if TYPE_CHECKING:
    from panepal.team.team import TeamSession

_MOST_SENT_KEPT = 100
_LONGEST_SENT_KEPT = 20_000
LONGEST_LABEL = 40


@operation(Role.PERSON)
async def save_view(session: "TeamSession", view: ViewState) -> None:
    """Keep a window's arrangement for the next window. Only `choose_theme` changes the theme."""
    record = session.team.record
    record.view = replace(view, theme=record.view.theme)
    session.team.save_soon()


@operation(Role.PERSON)
async def choose_theme(session: "TeamSession", name: str) -> None:
    """Use a theme in every window and pane."""
    team = session.team
    team.themes.apply(name)
    team.record.view = replace(team.record.view, theme=name)
    team.save_soon()


@operation(Role.PERSON)
async def remember_choices(session: "TeamSession", choices: Choices) -> None:
    """Keep the options of an assigned task for the next one."""
    team = session.team
    team.record.choices = choices
    team.save_soon()
    team.changed()


@operation(Role.PERSON)
async def rename_pane(session: "TeamSession", name: str, label: str) -> None:
    """Show a pane under another label, or with an empty one under its name again."""
    agents = session.agents
    label = one_line(label).strip()
    if len(label) > LONGEST_LABEL:
        raise BadInput(f"A pane's label has at most {LONGEST_LABEL} characters. Shorten it.")
    pane = agents.shells.panes.get(name) or agents.find(name)
    pane.record.label = label or None
    session.team.save_soon()
    session.team.changed()


@operation(Role.PERSON)
async def save_draft(session: "TeamSession", text: str) -> None:
    """Keep the message that the user is writing."""
    team = session.team
    team.record.draft = text
    team.save_soon()
    if len(team.listeners) > 1:  # A lone window shows the text already, and this runs for each key.
        team.changed()


@operation(Role.PERSON)
async def remember_sent(session: "TeamSession", text: str) -> None:
    """Add a message to those that the composer can recall, unless it is very long or a repeat."""
    team = session.team
    if len(text) <= _LONGEST_SENT_KEPT and team.record.sent[-1:] != [text]:
        team.record.sent = [*team.record.sent, text][-_MOST_SENT_KEPT:]
        team.save_soon()
        team.changed()


@operation(Role.PERSON)
async def note_login(session: "TeamSession", environ: dict[str, str]) -> None:
    """Let the panes use the ssh agent and the display of the login that the user now uses."""
    session.agents.login.note(environ)


@operation(Role.PERSON)
async def keep_addressees(session: "TeamSession", addresses: list[str]) -> None:
    """Say who gets the user's next message if it names nobody. None at all is everyone."""
    team = session.team
    if team.record.addressees != addresses:
        team.record.addressees = addresses
        team.save_soon()
        team.changed()


@operation(Role.PERSON)
async def dismiss(session: "TeamSession", key: str) -> None:
    """Take a need off the queue. A message is marked read; the rest return if they happen again."""
    team = session.team
    need = next((one for one in team.needs if one.key == key), None)
    if need and need.kind == "message" and need.message_id:
        await team.supervisor.monitor.run(mailbox.mark_read, session.caller, [need.message_id])
    elif need:
        team.need_queue.dismiss(need)
        if need.pane and need.is_of_turn:
            team.supervisor.mark_seen(team.agents.get(need.pane))
        team.changed()


@operation(Role.PERSON)
async def undo_dismiss(session: "TeamSession", key: str) -> None:
    """Put back a need other than a message, unless its cause has gone since."""
    team = session.team
    need = team.need_queue.restore(key)
    agent = team.agents.get(need.pane or "") if need and need.is_of_turn else None
    if need and agent and (turn := agent.delivery.turn) and turn.since == need.since:
        team.supervisor.turns.last(agent).is_seen = False
        team.supervisor.remember(agent)
    team.changed()

"""The wake state machine of one pane. docs/waking.md gives its rules.

Keystrokes come only from `step`, and only on a current observation. After each call of any
method, `observe` and `step` must be called again: at once, on new output, and at `deadline`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from panepal.agents.kept import Kept
from panepal.agents.wake.history import ANSWER_GRACE, MAX_TRIES, WaitingMail, WakeHistory
from panepal.agents.wake.notice import (
    DEFAULT_WITH_MAIL,
    has_argument_hint,
    is_scrolled,
    mail_notice,
    reminder,
    same_text,
    task_prompt,
    times_shown,
    typed_command,
    with_first_line,
    with_task_id,
)
from panepal.agents.wake.tracker import (
    ECHO_WAIT,
    EraseNotice,
    Keystroke,
    Observation,
    PassOn,
    PasteNotice,
    PressEnter,
    Tracker,
    ends_in_enter,
)
from panepal.harness import Harness, PaneState

# A pane must stay ready this long: a harness may pass through idle between two steps.
SETTLE = 0.25
# After a prompt is sent, the harness has this long to show that its turn has begun.
TURN_START = 2.0
ENTER_RETRY = 1.0
MAX_ENTERS = 3
# A harness may load its slash commands only after it has drawn its box.
COMMANDS_LOAD = 3.0
# The user's keys wait for a wake to finish, but never longer than this.
QUEUE_KEYS = 3.0
REPORT_UNKNOWN = 2.0
REPORT_UNKNOWN_AFTER_WAKE = 30.0
_OCCUPIED = {
    PaneState.STARTING: "{name} is starting",
    PaneState.BUSY: "{name} is busy",
    PaneState.DIALOG: "{name} has a dialog open",
}


@dataclass
class _Notice:
    """A notice that has been pasted and is not known to have left the box."""

    text: str
    for_mail: bool
    pasted_at: float
    screen_before: str
    blind: bool
    """Forced into a pane whose input box cannot be found."""
    queue_keys_until: float
    is_task: bool = False
    """Whether it has only the user's words, which a later prompt of theirs may have too."""
    whole_task: str | None = None
    """The id of the request, if this is all of its text."""
    screen_changed: bool = False
    """If it has not, the program may be frozen, and read the paste later."""
    shown_at: float | None = None
    enters: int = 0
    entered_at: float = -math.inf


class Waker:
    history: Kept[WakeHistory]
    pane: Kept[Tracker]
    promised_mail: Kept[bool]
    commands: Kept[dict[str, str]]
    _notice: Kept[_Notice | None]
    _last_notice: Kept[_Notice | None]
    _may_erase: Kept[bool]
    _turn_due: Kept[float]
    _tried_at: Kept[float]

    def __init__(self, name: str, channel: str, harness: Harness, now: float) -> None:
        self.history = WakeHistory()
        self.pane = Tracker(now, harness.box)
        self.deadline: float | None = None
        self.stuck: str | None = None
        self.other_hold: str | None = None
        """A reason to hold wakes that the screen does not show."""
        self.attaches_mail = False
        """Whether a hook will add the mail to the next notice."""
        self.promised_mail = False
        """Whether the last notice says that it does."""
        self.commands = {}
        """By its message's id, each of the user's own slash commands that is still to be typed.

        It takes the place of a notice. After that, its message is ordinary mail.
        """
        self.first_tasks: Mapping[str, str | None] = {}
        """By request, each task that may be the first prompt. Only the user's has its text."""
        self._last_notice: _Notice | None = None
        self._may_erase = False
        self._name = name
        self._channel = channel
        self._harness = harness
        self._now = now
        self._paused = False
        self._forced = False
        self._notice: _Notice | None = None
        self._queued_keys: list[tuple[bytes, bool]] = []
        self._turn_due = -math.inf
        self._tried_at = -math.inf

    @property
    def active(self) -> bool:
        """Whether a keystroke may follow from the next observation."""
        return bool(self._notice or self.history.waiting or self.history.unreminded)

    @property
    def waking(self) -> bool:
        return self._notice is not None and self._now < self._notice.queue_keys_until

    @property
    def hold(self) -> str | None:
        """Why waiting mail gets no wake now."""
        if self.history.rest_before_wake() is None or self.history.all_woken:
            return None
        return self._obstacle()

    def set_mail(
        self, waiting: Sequence[WaitingMail], owed: Sequence[WaitingMail], paused: bool
    ) -> None:
        self.history.update(waiting, owed)
        self._paused = paused

    def is_notice_for_mail(self, prompt: str | None) -> bool:
        last = self._last_notice
        if last and last.is_task and not self.promised_mail:
            return False
        return bool(last and last.for_mail and prompt and times_shown(prompt, last.text))

    def task_typed_as(self, prompt: str | None) -> str | None:
        """The id of the request whose whole text that prompt is."""
        last = self._last_notice
        return last.whole_task if last and self.is_notice_for_mail(prompt) else None

    def turn_was_cut_off(self) -> None:
        """The agent had no chance to read, so its wakes do not count."""
        self.history.forget_tries()
        self._may_erase = True

    def host_was_replaced(self) -> None:
        """The last host may have died before it pasted, so a still screen shows no freeze."""
        if self._notice:
            self._notice.screen_changed = True

    def user_typed(self, data: bytes, now: float, *, counts: bool = True) -> list[Keystroke]:
        if self._queued_keys or (self._notice and now < self._notice.queue_keys_until):
            self._queued_keys.append((data, counts))
            return []
        return self._pass_on(data, counts, now)

    def _pass_on(self, data: bytes, counts: bool, now: float) -> list[Keystroke]:
        if counts:
            self.pane.user_typed(data, now)
            if ends_in_enter(data) and self.pane.ready:
                self._turn_due = now + TURN_START
        return [PassOn(data)]

    def exited(self) -> None:
        self.pane.state = PaneState.EXITED
        self._notice = None
        self._queued_keys.clear()

    def force(self) -> str | None:
        """Allow one wake in the next step that the rules alone would not. Returns why not."""
        if not self.history.waiting:
            return f"no mail is waiting for {self._name}"
        if self._notice and self._now < self._notice.pasted_at + QUEUE_KEYS:
            return f"{self._name} is being woken"
        if refusal := self._obstacle(forced=True):
            return refusal
        self._forced = True
        return None

    def observe(self, seen: Observation, now: float) -> None:
        self._now = now
        self.deadline = None
        self._step_again_at(self.pane.observe(seen, now))
        if self.pane.state in (PaneState.BUSY, PaneState.DIALOG):
            self._turn_due = -math.inf

    def step(self) -> list[Keystroke]:
        if not (self._notice or self._queued_keys or self._may_erase or self.history.has_mail):
            self.stuck = None
            return []
        now = self._now
        actions: list[Keystroke] = []
        if self.pane.seen.current:
            if self._notice:
                actions += self._follow(self._notice)
            if not actions and not self._queued_keys:
                actions += self._erase_returned_notice() or self._begin()
            self._forced = False
        if self._queued_keys and (not self._notice or self._reached(self._notice.queue_keys_until)):
            for data, counts in self._queued_keys:
                actions += self._pass_on(data, counts, now)
            self._queued_keys.clear()
            self._step_again_at(now + SETTLE)
        self.stuck = self._why_stuck()
        return actions

    def _erase_returned_notice(self) -> list[Keystroke]:
        """After an early interrupt, a harness may put the prompt back into its box."""
        last = self._last_notice
        pane = self.pane
        if not (self._may_erase and last and pane.ready) or self._notice:
            return []
        is_untouched = pane.edited_at < last.pasted_at
        if not (is_untouched and self._box_holds(last)):
            return []
        # Close behind the user's Esc, a Backspace is read as Alt+Backspace.
        if not self._reached(pane.typing_until):
            return []
        self._may_erase = False
        return [EraseNotice(len(last.text))]

    def _begin(self) -> list[Keystroke]:
        if not self._forced and (self.other_hold or not self._rested()):
            return []
        if self._obstacle(forced=self._forced) or self._box_shows_notice():
            return []
        if self._notice and not self._reached(self._notice.pasted_at + QUEUE_KEYS):
            return []
        if self._awaits_commands():
            return []
        if command := self._take_command():
            self.promised_mail = False
            return self._paste(command, for_mail=False)
        rest = self.history.rest_before_wake()
        if self.history.waiting and (self._forced or (rest is not None and self._rested(rest))):
            self.history.count_try()
            if self._notice and not self._notice.screen_changed and not self._forced:
                self._tried_at = self._now
                self._step_again_at(self._now)
                return []
            self.promised_mail = self.attaches_mail and self.history.tries == 1
            if prompt := self._task_prompt():
                id = self.history.waiting[0].id
                whole = id if same_text(self.first_tasks[id], prompt) else None
                return self._paste(prompt, for_mail=True, is_task=True, whole_task=whole)
            return self._paste(self._mail_notice(), for_mail=True)
        if rest is None and self.history.unreminded and self._rested(ANSWER_GRACE):
            text = reminder(self.history.unreminded)
            self.history.count_reminder()
            self.promised_mail = False
            return self._paste(text, for_mail=False)
        return []

    def _awaits_commands(self) -> bool:
        has_command = any(mail.id in self.commands for mail in self.history.waiting)
        if self._forced or not has_command:
            return False
        return not self._reached(self.pane.first_ready_at + COMMANDS_LOAD)

    def _take_command(self) -> str | None:
        seen = self.pane.seen
        # A paste that a frozen program has not read yet would be joined to the command.
        if self._notice and not self._notice.screen_changed:
            return None
        for mail in self.history.waiting:
            line = self.commands.pop(mail.id, None)
            text = line and typed_command(line, seen.columns)
            if text and seen.reading.typed == "":
                return text
        return None

    def _task_prompt(self) -> str | None:
        """It names no tool, so it is only for a wake that brings its mail."""
        first, *others = self.history.waiting
        text = self.first_tasks.get(first.id)
        if not (text and self.promised_mail and self.pane.ready) or others or self.pane.lacks_tools:
            return None
        return task_prompt(text)

    def _mail_notice(self) -> str:
        harness = self._harness
        waiting = self.history.waiting
        template = harness.notice
        if self.promised_mail:
            template = harness.turns.notice or DEFAULT_WITH_MAIL
        text = mail_notice(template, self._channel, waiting, lacks_tools=self.pane.lacks_tools)
        if self.first_tasks.get(waiting[-1].id, "") is None:
            return with_task_id(text, waiting[-1])
        if not harness.turns.hooks or self.history.tries > 1:
            return text
        return with_first_line(text, waiting, self.pane.seen.columns)

    def _paste(
        self, text: str, *, for_mail: bool, is_task: bool = False, whole_task: str | None = None
    ) -> list[Keystroke]:
        now = self._now
        seen = self.pane.seen
        blind = seen.reading.typed is None
        self._notice = _Notice(
            text, for_mail, now, seen.screen, blind, now + QUEUE_KEYS, is_task, whole_task
        )
        self._last_notice = self._notice
        self._may_erase = False
        self._tried_at = now
        self._turn_due = now + QUEUE_KEYS
        self._step_again_at(self._turn_due)
        return [PasteNotice(text)]

    def _follow(self, notice: _Notice) -> list[Keystroke]:
        now = self._now
        reading = self.pane.seen.reading
        notice.screen_changed |= self.pane.seen.screen != notice.screen_before
        shown = self._box_shows_notice()
        if shown and notice.shown_at is None:
            notice.shown_at = now
        turn_began = reading.state in (PaneState.BUSY, PaneState.DIALOG)
        if notice.enters and not shown and (reading.typed == "" or turn_began):
            self._submitted(notice)
            return []
        if turn_began:
            # The keys may be meant for the dialog, or to interrupt the turn.
            notice.queue_keys_until = min(notice.queue_keys_until, now)
        if not shown or notice.shown_at is None:
            if notice.shown_at is not None and reading.typed == "":
                self._notice = None
            return []
        return self._press_enter(notice, notice.shown_at)

    def _press_enter(self, notice: _Notice, shown_at: float) -> list[Keystroke]:
        seen = self.pane.seen
        allowed = seen.reading.state is PaneState.UNKNOWN if notice.blind else self.pane.ready
        if not allowed or not seen.foreground:
            return []
        if self._now >= notice.queue_keys_until:
            quiet_at = max(self.pane.typed_at + ECHO_WAIT, self.pane.since + SETTLE)
            if notice.blind or self._paused or self._queued_keys or not self._reached(quiet_at):
                return []
        if notice.enters >= MAX_ENTERS and not self._forced:
            return []
        delay = self._harness.box.enter_delay if self._harness.box else 0.0
        retry_at = notice.entered_at + ENTER_RETRY * notice.enters
        if not self._reached(max(shown_at + delay, retry_at)):
            return []
        notice.enters += 1
        notice.entered_at = self._now
        self._tried_at = self._now
        self._step_again_at(self._now + ENTER_RETRY * notice.enters)
        if notice.blind:
            self._submitted(notice)
        return [PressEnter()]

    def _submitted(self, notice: _Notice) -> None:
        if notice.for_mail:
            self.history.count_submitted()
        self._notice = None
        self._tried_at = self._now
        if self.pane.state not in (PaneState.BUSY, PaneState.DIALOG):
            self._turn_due = self._now + TURN_START

    def _box_shows_notice(self) -> bool:
        notice = self._notice
        seen = self.pane.seen
        if notice is None:
            return False
        if notice.blind and seen.reading.typed is None:
            before = times_shown(notice.screen_before, notice.text)
            return times_shown(seen.screen, notice.text) > before
        return self._box_holds(notice)

    def _box_holds(self, notice: _Notice) -> bool:
        """A box that shows more or less than the notice holds just that, if no key has followed."""
        typed = self.pane.seen.reading.typed
        if same_text(typed, notice.text):
            return True
        if notice.blind or self.pane.edited_at >= notice.pasted_at:
            return False
        return is_scrolled(typed, notice.text) or has_argument_hint(typed, notice.text)

    def _obstacle(self, *, forced: bool = False) -> str | None:
        name = self._name
        state = self.pane.state
        reading = self.pane.seen.reading
        draft = f"you have a draft in {name}"
        if state is PaneState.EXITED:
            return f"{name} has exited"
        if not self._harness.wakeable:
            return f"{name} cannot be woken, and reads its mail when it chooses"
        if self._paused:
            return "delivery is paused"
        if self.other_hold and state in (PaneState.READY, PaneState.UNKNOWN) and not forced:
            return self.other_hold
        if not self.pane.seen.foreground:
            return f"another program is in the foreground in {name}"
        if state in _OCCUPIED:
            return (reading.hold or _OCCUPIED[state]).replace("{name}", name)
        if not self.pane.ready:
            if not forced or state is not PaneState.UNKNOWN:
                return f"panepal does not recognise the screen of {name}"
            if self.pane.may_have_draft:
                return f"you may have a draft in {name}: send it, or clear it with Ctrl+U"
        elif reading.typed and not self._box_shows_notice():
            # Half a notice, still being drawn, is not a draft.
            return None if self._being_pasted() else draft
        if self.active and not self._reached(self.pane.typing_until):
            return f"you are typing in {name}"
        return None

    def _being_pasted(self) -> bool:
        return self._notice is not None and not self._reached(self._notice.queue_keys_until)

    def _rested(self, seconds: float = 0.0) -> bool:
        if not self.pane.ready or not self.active:
            return False
        return self._reached(max(self._rest_began() + seconds, self.pane.since + SETTLE))

    def _rest_began(self) -> float:
        return max(self.pane.since, self._tried_at, self._turn_due)

    def _why_stuck(self) -> str | None:
        name = self._name
        notice = self._notice
        is_held = self._paused or self.other_hold
        if self.pane.ready and not is_held and not self._box_shows_notice():
            began = self._rest_began()
            if (rest := self.history.give_up(self._now - began + 1e-9)) is not None:
                self._step_again_at(began + rest)
        if not self.history.waiting or self.pane.state is PaneState.EXITED:
            return None
        if self.history.given_up and self.pane.lacks_tools:
            return f"panepal's tools have not arrived in {name}. {self._harness.tools_hint}"
        if self.history.given_up:
            return f"{name} has not read its mail after {MAX_TRIES} wakes"
        if notice and notice.enters >= MAX_ENTERS and self._box_shows_notice():
            waited = self._reached(notice.entered_at + ENTER_RETRY)
            return f"{name} does not respond to Enter after its notice" if waited else None
        lost = self.pane.state is PaneState.UNKNOWN and self._harness.wakeable
        patience = REPORT_UNKNOWN_AFTER_WAKE if self.history.all_woken else REPORT_UNKNOWN
        if lost and not self._paused and self._reached(self._rest_began() + patience):
            return f"mail is held: {self._obstacle()}"
        return None

    def _reached(self, moment: float) -> bool:
        """Whether the moment has come; if not, the next step is due by then."""
        if self._now < moment:
            self._step_again_at(moment)
        return self._now >= moment

    def _step_again_at(self, moment: float | None) -> None:
        if moment is not None and (self.deadline is None or moment < self.deadline):
            self.deadline = moment

"""The diff view: it composes the parts and handles their keys and links."""

from collections.abc import Callable
from functools import partial
from typing import assert_never

from textual import events
from textual.app import ComposeResult
from textual.content import Content

from panepal.tasks.model import Comment
from panepal.tasks.operations import attempts, review, tasks
from panepal.tasks.status import TaskView
from panepal.text import one_line
from panepal.views import words
from panepal.window.commands import LinkLabel
from panepal.window.commands import ReviewCommand as Command
from panepal.window.dialogs.picker import LABEL_WIDTH, Choice, Picker
from panepal.window.dialogs.tasks import CheckOutput
from panepal.window.panes.stage import StageView
from panepal.window.review import captions
from panepal.window.review.attempts import Comparison, offer_hand_over, rewind_picker
from panepal.window.review.comments import CommentBox, all_remarks, blank_comment
from panepal.window.review.diff_lines import DiffLines, FileList
from panepal.window.review.document import Document
from panepal.window.review.drawing import Pen, file_facts, file_name, shown_path
from panepal.window.review.follower import Follower, Part
from panepal.window.review.landing import Landing
from panepal.window.services import Services
from panepal.window.task_labels import styled

_NARROWEST_SIDE_BY_SIDE = 120
_SHARE_FOR_FILES = 6
_COMMANDS = {key: command for command, key in captions.KEYS.items()} | {
    "enter": Command.COMMENT,
    "q": Command.BACK,
}
_MOVES: dict[tuple[str, ...], Callable[[DiffLines], None]] = {
    ("up", "k"): lambda lines: lines.step(-1),
    ("down", "j"): lambda lines: lines.step(1),
    ("left", "h"): lambda lines: lines.choose_side(old=True),
    ("right", "l"): lambda lines: lines.choose_side(old=False),
    ("pageup", "b"): lambda lines: lines.turn_page(-1),
    ("pagedown", "space"): lambda lines: lines.turn_page(1),
    ("home", "g"): lambda lines: lines.go_to(0),
    ("end", "G"): lambda lines: lines.go_to(len(lines.document.rows)),
    ("n",): lambda lines: lines.go_to_next("hunk", 1),
    ("N",): lambda lines: lines.go_to_next("hunk", -1),
    ("right_square_bracket",): lambda lines: lines.go_to_next("file", 1),
    ("left_square_bracket",): lambda lines: lines.go_to_next("file", -1),
}


class DiffView(StageView):
    def __init__(
        self,
        services: Services,
        task: TaskView,
        landing: Landing,
        is_watched: Callable[[], bool],
    ) -> None:
        super().__init__()
        self.task_id = task.id
        self._services = services
        self._landing = landing
        self._is_watched = is_watched
        self.follower = Follower(
            services, task, lambda: is_watched() and task.id not in landing.under_way
        )
        self._last_look = task.seen_tree
        self._marked_seen = task.seen_tree, task.approval
        self._wants_two_sides: bool | None = None
        self._pen = Pen(services.team.snapshot.theme.colors)
        self._heading = LinkLabel(id="task")
        self._hints = LinkLabel(id="task-keys")
        self._files = FileList(self._pen, self._go_to_file)
        self._lines = DiffLines(self._pen)
        self._box = CommentBox(services, task.id, self._whole_change)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._files, self._lines, self._box, self._hints)

    def on_mount(self) -> None:
        self.run_worker(self.follower.run())

    def on_unmount(self) -> None:
        self._box.save()
        self._landing.forget_stale_outcome(self.follower.task)

    def on_resize(self) -> None:
        self.follow_team()

    def on_focus(self) -> None:
        if self._box.editing:
            self.screen.set_focus(self._box)

    def on_key(self, event: events.Key) -> None:
        if self._box.editing:
            return
        if command := _COMMANDS.get(event.key):
            self.run(command)
        elif move := next((do for keys, do in _MOVES.items() if event.key in keys), None):
            move(self._lines)

    def on_diff_lines_moved(self) -> None:
        self._show_place()

    def on_diff_lines_chosen(self) -> None:
        self.run(Command.COMMENT)

    def on_text_box_submitted(self) -> None:
        self.run(Command.SAVE_COMMENT)

    def action_close(self) -> None:
        self.run(Command.BACK)

    def follow_team(self) -> None:
        follower = self.follower
        colors = self._services.team.snapshot.theme.colors
        follower.follow_team()
        if not self.size:
            return
        task = follower.task
        reading = follower.reading
        if self._pen.colors != colors:
            self._pen = Pen(colors)
        doing = self._landing.under_way.get(task.id)
        outcome = self._landing.outcomes.get(task.id)
        lines = [
            captions.heading(task, reading, self.size.width - 2),
            *captions.about_part(task, reading, self._services.team.snapshot.tasks),
            *captions.notices(task, doing, outcome, follower.trouble),
        ]
        self._heading.show(Content("\n").join(lines))
        document = self._lines.document
        if reading:
            document = reading.side_by_side if self._has_two_sides else reading.unified
            seen = reading.tree, task.approval  # A reviewer's approval asks for a new look.
            is_whole = not (reading.part or task.is_gone)
            if seen != self._marked_seen and self._is_watched() and is_whole:
                self._marked_seen = seen
                self._services.issue(review.mark_diff_seen, task.id, reading.tree)
        remarks = [] if reading and reading.part else all_remarks(task)
        self._lines.show(document, remarks, self._pen, self._footer)
        self._show_place()

    def run(self, command: Command) -> None:
        task = self.follower.task
        note = self._services.note.show
        match command:
            case Command.BACK if self.follower.part and not task.is_gone:
                self.follower.part = None
            case Command.BACK if not self._box.editing:
                super().action_close()
            case Command.BACK | Command.SAVE_COMMENT:
                self._stop_writing(save=command is Command.SAVE_COMMENT)
            case Command.FIND_FILE:
                self._pick_file()
            case Command.TOGGLE_SIDES:
                self._wants_two_sides = not self._has_two_sides
            case Command.SHOW_CHECK:
                self._show_check()
            case Command.COPY_OUTCOME:
                if outcome := self._landing.outcomes.get(task.id):
                    self._services.copy(outcome.to_copy)
                    note("Copied.")
            case Command.COMPARE:
                comparing = self._services.team.run(attempts.compare, task.id)
                self._services.dialogs.await_and_open(comparing, Comparison)
            case _ if task.is_gone:
                note(f"This task has been {task.state}.")
            case Command.EARLIER_TURN | Command.LATER_TURN:
                self._step_turn(1 if command is Command.LATER_TURN else -1)
            case Command.NEXT_RIVAL:
                self._next_rival()
            case Command.REWIND:
                part = self.follower.part
                rewind = partial(self._landing.rewind, task)
                self._services.dialogs.open(rewind_picker(task, part and part.turn, rewind))
            case Command.HAND_OVER:
                offer_hand_over(self._services, task)
            case Command.COMMENT | Command.APPROVE | Command.MERGE if self.follower.part:
                note("This is not the whole change. Press Esc to see that.")
            case Command.COMMENT if task.stage == "planning":
                self._box.begin(next((c for c in task.comments if not c.path), Comment("", 1, "")))
            case Command.COMMENT:
                self._with_comment(self._box.begin, may_be_new=True)
            case Command.REMOVE_COMMENT:
                self._with_comment(partial(self._box.change, text=""), may_be_new=False)
            case Command.LIST_COMMENTS:
                self._pick_comment(task.comments, self._lines.go_to_comment)
            case Command.SEND_COMMENTS:
                self._box.send_all(task.agent)
            case Command.TOGGLE_UNSEEN:
                if not self._last_look:
                    note("You have not seen this change before, so all of it is new.")
                self.follower.part = None
                self.follower.since = None if self.follower.since else self._last_look
            case Command.RUN_CHECK:
                self._landing.check(task)
            case Command.ASK_AGENT:
                if task.agent_can_fix:
                    self._landing.hand_over_conflict(task)
                else:
                    note("This task has no conflict or failed check to fix.")
            case Command.TOGGLE_SERVER:
                self._landing.toggle_server(task)
            case Command.STOP:
                self._services.issue(tasks.stop_merge, task.id)
            case Command.DISCARD:
                self._landing.ask_to_discard(task, lambda: self.has_focus_within)
            case Command.APPROVE | Command.MERGE:
                self._approve_or_merge(merges=command is Command.MERGE)
            case _:
                assert_never(command)
        self.follow_team()

    @property
    def _has_two_sides(self) -> bool:
        is_wide = self.size.width >= _NARROWEST_SIDE_BY_SIDE
        return is_wide if self._wants_two_sides is None else self._wants_two_sides

    @property
    def _footer(self) -> str:
        follower = self.follower
        if not (reading := follower.reading):
            return "" if follower.trouble or follower.task.is_gone else "Loading the change…"
        if reading.unified.files:
            return "End of the change"
        if follower.task.stage == "planning":
            return ""
        return "Nothing has changed since you last looked." if reading.is_partial else "No changes."

    def _whole_change(self) -> Document:
        reading = self.follower.reading
        return (
            reading.unified if reading and not (reading.is_partial or reading.part) else Document()
        )

    def _show_place(self) -> None:
        lines = self._lines
        most_files = max(self.size.height // _SHARE_FOR_FILES, 1)
        self._files.show(lines.document.files, lines.row.file, self._pen, most_files)
        if self._box.editing:
            self._hints.show(captions.writing_hints())
            return
        outcome = self._landing.outcomes.get(self.task_id)
        hints = captions.hints(
            self.follower.task,
            self.size.width - 2,
            on_comment=bool(lines.comments_here),
            only_unseen=bool(self.follower.since),
            side_by_side=self._has_two_sides,
            can_copy=outcome is not None,
            in_part=self.follower.part is not None,
            can_serve=bool(self._services.team.snapshot.settings.tasks.run),
        )
        self._hints.show(hints)

    def _step_turn(self, step: int) -> None:
        """The whole change lies after the last turn, and before the first."""
        follower = self.follower
        count = follower.task.turns
        if not count:
            self._services.note.show("No turn of this task has ended yet.")
        turn = ((follower.part.turn or 0 if follower.part else 0) + step) % (count + 1)
        follower.part = Part(turn) if turn else None

    def _next_rival(self) -> None:
        follower = self.follower
        task = follower.task
        rivals = [
            Part(against=one.id)
            for one in self._services.team.snapshot.tasks
            if task.race and one.race == task.race and one.id != task.id and one.change
            if not one.is_gone
        ]
        if not rivals:
            self._services.note.show("This task has no rival with a change.")
        later = rivals[rivals.index(follower.part) + 1 :] if follower.part in rivals else rivals
        follower.part = next(iter(later), None)

    def _approve_or_merge(self, *, merges: bool) -> None:
        task = self.follower.task
        reading = self.follower.reading
        note = self._services.note.show
        if task.stage == "planning" and not merges:
            self._services.issue(review.approve, task.id)
        elif not reading or reading.part:
            note("The change is still loading.")
        elif not merges:
            self._services.issue(review.approve, task.id, reading.tree)
        elif task.branch:
            self._landing.ask_to_merge(task, reading.tree)
        else:
            note(f"This work has no branch. Commit it in {task.folder}.")

    def _show_check(self) -> None:
        task = self.follower.task
        if task.check:
            dialog = CheckOutput(task.check, styled(words.check_label(task)), self._services.copy)
            self._services.dialogs.open(dialog)
        else:
            self._services.note.show("The check has not been run.")

    def _stop_writing(self, *, save: bool) -> None:
        if save:
            self._box.save()
        self._box.editing = None
        self.screen.set_focus(self)
        self._box.display = False

    def _with_comment(self, do: Callable[[Comment], None], *, may_be_new: bool) -> None:
        lines = self._lines
        if len(comments := tuple(lines.comments_here)) == 1:
            do(comments[0])
        elif comments:
            self._pick_comment(comments, do)
        elif may_be_new and lines.line:
            do(blank_comment(lines.document.files[lines.row.file].stat.path, lines.line))
        else:
            what = "a line of code" if may_be_new else "a line with a comment"
            self._services.note.show(f"Move to {what} first.")

    def _pick_comment(self, comments: tuple[Comment, ...], do: Callable[[Comment], None]) -> None:
        choices = [
            Choice(
                one_line(
                    f"{shown_path(one.path) or 'plan'}:{one.line} {one.text}", LABEL_WIDTH + 12
                ),
                partial(do, one),
            )
            for one in comments
        ]
        if choices:
            self._services.dialogs.open(Picker("Unsent comments", choices))
        else:
            self._services.note.show("There are no unsent comments.")

    def _pick_file(self) -> None:
        def go_to(path: str) -> None:
            if (index := self._lines.document.file_named(path)) is not None:
                self._go_to_file(index)

        choices = []
        for file in self._lines.document.files:
            name = file_name(file)
            facts = "".join(text for text, _ in file_facts(file))
            label = name if len(name) < LABEL_WIDTH else f"…{name[2 - LABEL_WIDTH :]}"
            choices.append(Choice(label, partial(go_to, file.stat.path), facts.strip(), name))
        self._services.dialogs.open(Picker("Go to a file", choices))

    def _go_to_file(self, index: int) -> None:
        self._lines.go_to(self._lines.document.starts[index], at_top=True)

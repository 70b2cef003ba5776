"""The diff view: it composes the parts and handles their keys and links."""

from collections.abc import Callable
from functools import partial
from typing import assert_never

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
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
from panepal.window.panes.stage import Stage, StageView
from panepal.window.review import captions, keys
from panepal.window.review.attempts import Comparison, offer_hand_over, rewind_picker
from panepal.window.review.comments import CommentBox, blank_comment
from panepal.window.review.diff_lines import DiffLines
from panepal.window.review.document import Document
from panepal.window.review.drawing import Pen, shown_path
from panepal.window.review.editor import edit_line
from panepal.window.review.file_tree import FileFinder, FileTree
from panepal.window.review.follower import Follower, Part
from panepal.window.review.landing import Landing
from panepal.window.review.reader import Reader
from panepal.window.review.search import SearchField
from panepal.window.services import Services
from panepal.window.task_labels import styled

_NARROWEST_SIDE_BY_SIDE = 150
_NARROWEST_WITH_TREE = 100
_TREE_WIDTHS = 30, 44
_MOVES: dict[tuple[str, ...], Callable[[DiffLines], None]] = {
    ("up", "k"): lambda lines: lines.step(-1),
    ("down", "j"): lambda lines: lines.step(1),
    ("left", "h"): lambda lines: lines.choose_side(old=True),
    ("right", "l"): lambda lines: lines.choose_side(old=False),
    ("pageup", "b"): lambda lines: lines.turn_page(-1),
    ("pagedown", "space"): lambda lines: lines.turn_page(1),
    ("home", "g"): lambda lines: lines.go_to(0),
    ("end", "G"): lambda lines: lines.go_to(len(lines.document.rows)),
}
_NEED_WHOLE_CHANGE = (Command.TOGGLE_SEEN, Command.DROP, Command.DROP_FILE)
_NEED_PRESENT_CONTENT = (
    *_NEED_WHOLE_CHANGE,
    *(Command.COMMENT, Command.SELECT, Command.EDIT, Command.APPROVE, Command.MERGE),
)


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
        self._marked_seen = task.seen_tree, task.approval
        self._pen = Pen(services.team.snapshot.theme.colors)
        self._heading = LinkLabel(id="task")
        self._place = LinkLabel(id="task-place")
        self._hints = LinkLabel(id="task-keys")
        self._lines = DiffLines(self._pen)
        self.reader = Reader(services, self.follower, self._lines, self.follow_team)
        self._tree = FileTree(self._pen, self.reader.go_to_file)
        self._tree_shows: tuple[object, ...] = ()
        self._search = SearchField(self._lines, self.reader.go_to_line)
        self._box = CommentBox(services, task.id, self._whole_change)

    @property
    def is_ready(self) -> bool:
        """Whether the change is shown, and has its colours."""
        return self.follower.reading is not None and self._lines.is_coloured

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._place, Horizontal(self._tree, self._lines))
        yield from (self._search, self._box, self._hints)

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
        elif self._search.display:
            self.screen.set_focus(self._search)

    def on_key(self, event: events.Key) -> None:
        if self._box.editing or self._search.display:
            return
        name = event.character if event.is_printable else event.key
        if command := keys.COMMANDS.get(name or ""):
            self.run(command)
        elif move := next((do for names, do in _MOVES.items() if event.key in names), None):
            move(self._lines)

    def on_diff_lines_moved(self) -> None:
        self._show_place()

    def on_diff_lines_clicked(self, event: DiffLines.Clicked) -> None:
        self.run(event.command)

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
        document = self.reader.document(side_by_side=self._has_two_sides)
        lines = [
            captions.heading(task, reading, len(document.seen or ()), self.size.width - 2),
            *captions.about_part(task, reading, self._services.team.snapshot.tasks),
            *captions.notices(task, doing, outcome, follower.trouble),
        ]
        self._heading.show(Content("\n").join(lines))
        if reading:
            seen = reading.tree, task.approval  # A reviewer's approval asks for a new look.
            is_whole = not (reading.part or task.is_gone)
            if seen != self._marked_seen and self._is_watched() and is_whole:
                self._marked_seen = seen
                self._services.issue(review.mark_diff_seen, task.id, reading.tree)
        self._lines.show(document, self.reader.remarks, self._pen, self._footer)
        self._show_files()
        self._show_place()

    def run(self, command: Command) -> None:
        task = self.follower.task
        note = self._services.note.show
        lines = self._lines
        reader = self.reader
        if self._search.display and command not in (Command.NEXT_MATCH, Command.PREVIOUS_MATCH):
            self.screen.set_focus(self)
            self._search.end()
            if command is Command.BACK:
                return
        if command is Command.OPEN:
            command = self._command_for_row()
        match command:
            case Command.BACK if lines.anchor_row is not None and not self._box.editing:
                lines.select_from(None)
            case Command.BACK if self.follower.part and not task.is_gone:
                self.follower.part = None
            case Command.BACK if not self._box.editing:
                super().action_close()
            case Command.BACK | Command.SAVE_COMMENT:
                self._stop_writing(save=command is Command.SAVE_COMMENT)
            case Command.LIST_KEYS:
                self._services.dialogs.open(keys.key_list(self._situation, self.run))
            case Command.FIND_FILE:
                self._find_file()
            case Command.SEARCH:
                self._search.begin()
            case Command.NEXT_MATCH | Command.PREVIOUS_MATCH:
                self._search.action_step(1 if command is Command.NEXT_MATCH else -1)
            case Command.NEXT_HUNK | Command.PREVIOUS_HUNK:
                lines.go_to_next("hunk", 1 if command is Command.NEXT_HUNK else -1)
            case Command.NEXT_FILE | Command.PREVIOUS_FILE:
                lines.go_to_next("file", 1 if command is Command.NEXT_FILE else -1)
            case Command.OPEN:
                reader.open_note()
            case Command.TOGGLE_NOTES:
                reader.toggle_notes()
            case Command.TOGGLE_FOLD:
                reader.toggle_fold()
            case Command.MORE_CONTEXT:
                reader.show_more_lines()
            case Command.TOGGLE_SIDES:
                reader.wants_two_sides = not self._has_two_sides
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
            case _ if command in _NEED_PRESENT_CONTENT and self.follower.part:
                note("This is not the whole change. Press Esc to see that.")
            case _ if command in _NEED_WHOLE_CHANGE and lines.document.seen is None:
                note("This is not the whole change. Press u to see that.")
            case Command.TOGGLE_SEEN:
                reader.toggle_seen()
            case Command.SELECT:
                reader.toggle_selection()
            case Command.EDIT:
                self._edit()
            case Command.DROP | Command.DROP_FILE:
                if chosen := reader.to_drop(whole_file=command is Command.DROP_FILE):
                    self._landing.drop(task, *chosen)
            case Command.UNDO_DROP:
                self._landing.undo_drop(task)
            case Command.COMMENT if task.stage == "planning":
                self._box.begin(next((c for c in task.comments if not c.path), Comment("", 1, "")))
            case Command.COMMENT:
                self._with_comment(self._box.begin, may_be_new=True)
            case Command.REMOVE_COMMENT:
                self._with_comment(partial(self._box.change, text=""), may_be_new=False)
            case Command.LIST_COMMENTS:
                self._pick_comment(task.comments, reader.go_to_comment)
            case Command.SEND_COMMENTS:
                self._box.send_all(task.agent)
            case Command.TOGGLE_UNSEEN:
                if not self.follower.last_look:
                    note("You have not seen this change before, so all of it is new.")
                self.follower.part = None
                self.follower.since = None if self.follower.since else self.follower.last_look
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
    def _tree_width(self) -> int:
        """Zero if there is no room for it, or no need."""
        reading = self.follower.reading
        if not (reading and reading.sections[1:] and self.size.width >= _NARROWEST_WITH_TREE):
            return 0
        least, most = _TREE_WIDTHS
        return max(least, min(self.size.width // 5, most))

    @property
    def _has_two_sides(self) -> bool:
        is_wide = self.size.width >= _NARROWEST_SIDE_BY_SIDE
        return is_wide if self.reader.wants_two_sides is None else self.reader.wants_two_sides

    @property
    def _situation(self) -> keys.Situation:
        follower = self.follower
        return keys.Situation(
            follower.task,
            has_files=bool(self._lines.document.files),
            on_comment=bool(self._lines.comments_here),
            in_part=follower.part is not None,
            only_unseen=bool(follower.since),
            can_copy=self.task_id in self._landing.outcomes,
            can_serve=bool(self._services.team.snapshot.settings.tasks.run),
        )

    @property
    def _footer(self) -> str:
        follower = self.follower
        if not (reading := follower.reading):
            return "" if follower.trouble or follower.task.is_gone else "Loading the change…"
        if reading.sections:
            return "End of the change"
        if follower.task.stage == "planning":
            return ""
        return "Nothing has changed since you last looked." if reading.is_partial else "No changes."

    def _whole_change(self) -> Document:
        document = self._lines.document
        return Document() if document.seen is None else document

    def _command_for_row(self) -> Command:
        """What Enter does there."""
        if self._lines.comments_here or self._lines.anchor_row is not None:
            return Command.COMMENT
        others = {"note": Command.OPEN, "file": Command.TOGGLE_FOLD, "hunk": Command.MORE_CONTEXT}
        return others.get(self._lines.row.kind, Command.COMMENT)

    def _show_files(self) -> None:
        document = self._lines.document
        width = self._tree_width
        self._tree.display = bool(width)
        self._place.display = len(document.files) > 1 and not width
        shows = document, self._pen, self.reader.paths_with_remarks, width
        if width and shows != self._tree_shows:
            self._tree_shows = shows
            self._tree.styles.width = width
            self._tree.show(document, self._pen, self.reader.paths_with_remarks)

    def _show_place(self) -> None:
        lines = self._lines
        self._tree.point_at(lines.row.file)
        if self._place.display and lines.document.files:
            place = captions.place_among_files(lines.document, lines.row.file, self.size.width)
            self._place.show(place)
        if self._box.editing:
            self._hints.show(keys.writing_hints())
        elif self._search.display:
            self._hints.show(keys.searching_hints(self._search.result))
        elif lines.anchor_row is not None:
            self._hints.show(keys.selecting_hints())
        else:
            self._hints.show(keys.hints(self._situation, self.size.width - 2))

    def _edit(self) -> None:
        task = self.follower.task

        def same_view() -> DiffView:
            view = DiffView(self._services, task, self._landing, self._is_watched)
            view.after_close = self.after_close
            view.reader.go_on_from(self.reader)
            return view

        if task.folder and (place := self.reader.to_edit()):
            edit_line(self._services, self.query_ancestor(Stage), task.folder, *place, same_view)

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
            document = self._lines.document
            unseen = len(document.files) - len(document.seen) if document.seen else 0
            self._landing.ask_to_merge(task, reading.tree, unseen)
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
        self._lines.select_from(None)

    def _with_comment(self, do: Callable[[Comment], None], *, may_be_new: bool) -> None:
        lines = self._lines
        is_range = may_be_new and len(lines.selected_lines) > 1
        if len(comments := () if is_range else tuple(lines.comments_here)) == 1:
            do(comments[0])
        elif comments:
            self._pick_comment(comments, do)
        elif may_be_new and (selected := lines.selected_lines):
            do(blank_comment(lines.document.files[lines.selected_file].stat.path, selected))
        else:
            what = "a line of code" if may_be_new else "a line with a comment"
            self._services.note.show(f"Move to {what} first.")

    def _pick_comment(self, comments: tuple[Comment, ...], do: Callable[[Comment], None]) -> None:
        choices = [
            Choice(
                one_line(
                    f"{shown_path(one.path) or 'plan'}:{one.numbers} {one.text}", LABEL_WIDTH + 12
                ),
                partial(do, one),
            )
            for one in comments
        ]
        if choices:
            self._services.dialogs.open(Picker("Unsent comments", choices))
        else:
            self._services.note.show("There are no unsent comments.")

    def _find_file(self) -> None:
        lines = self._lines
        if not lines.document.files:
            self._services.note.show("The change has no files.")
            return
        remarked = self.reader.paths_with_remarks
        self._services.dialogs.open(
            FileFinder(lines.document, lines.row.file, self._pen, remarked, self.reader.go_to_path)
        )

"""What the tests need to know of one harness. Each has its own in `fixtures/NAME/fixture.py`."""

import importlib
import json
import time
from functools import cache, cached_property
from pathlib import Path

from panepal.harness import load_harness_file
from panepal.harness.file import BUILTIN
from panepal.harness.recording import load_recording
from tests.real_harnesses.model_apis import Call, Refuse, Say

FOLDER = Path(__file__).with_name("fixtures")
KEY = "made-up-key-for-a-scripted-model"
TIDY_COMMAND = "---\ndescription: Tidy\nargument-hint: FILE\n---\nNeaten $ARGUMENTS now"
LONG_NAME = "a very long name for this conversation about rounding"
WIDTHS = (40, 80, 160)


class Fixture:
    """A subclass gives what has no default here, and whatever differs.

    The version is the `tested_version` of the harness's file. Paths are within the user's home.
    """

    package: str
    registry = "npm"
    needs_new_node = False
    helper_programs = ()
    """Patterns for programs in its package that come without the right to run."""
    older_version = None
    """A version whose screens are recorded too."""
    is_core = False
    """Whether the short form also runs the tests that are marked `core` with it."""

    config_files: tuple[str, ...]
    """The user's files, which must be as they were after a run."""
    instructions_file: str
    account_folder: tuple[str, str]
    """The variable that moves its login and conversations, and the folder that is its default."""
    first_screen: str
    """A pattern for the screen once it has started."""
    own_flags: tuple[str, str]
    """A flag of the user's, with a value that then shows on the screen."""

    other_yolo_flags = ()
    """Other ways to tell it to skip permission prompts."""
    asks_permission_with = ()
    """The flags with which it asks before a command, if it does not by default."""
    permission_dialog = r"Yes|Allow|Approve"
    """None if it never asks."""
    asks_for_trust = True
    has_mcp = True
    asks_before_mcp_tools = True
    asks_before_our_tools = None
    """A pattern for that dialog, and the key that approves the tool for the session."""
    leaves_shell_mode = "BSpace"
    """The key that undoes a `!`. None if it has no shell mode."""
    refuses = ("Escape",)
    clears_draft = ("C-u",)
    streaming = "Thinking it over"
    """A pattern for the screen while the model is in the middle of an answer."""
    model_menu = "/model"
    narrowest = 30
    modes = ()
    """Commands and keys, taken in order, after each of which the box is empty and takes mail."""
    panels = ()
    """Commands and keys that open something which Esc closes. They follow `modes`."""
    long_message_fillers = ("abcdefg",)
    may_wake_too_early = False
    """Whether it can list our tools a moment before it offers them to the model."""
    searches_for_our_tools = False
    """Whether the first use of our tools in a conversation takes one more request, to load them."""
    tells_when_a_limit_lifts = False
    gives_tokens = True
    usage_is_optional = True
    """Whether the API that it is tested with lets a reply leave its token counts out."""

    shell_tool = "bash"
    read_tool = ("read_file", "file_path")
    """The tool that reads a file, and its argument."""

    subagent_call = None
    """The call that has a sub-agent `say subword`."""
    own_command = None
    """The path and text of a slash command `/tidy`, whose prompt is "Neaten" and its arguments."""

    one_prompt = None
    """The command that runs a prompt with no pane, if the set-up outside a pane is tested."""
    skills_folder = ".agents/skills"
    start_hook_file = None
    """Where docs/outside.md tells its users to put panepal's start-up hook."""
    takes_a_hub_line_twice = True

    def __init__(self, name):
        self.name, self.folder = name, FOLDER / name

    @cached_property
    def harness(self):
        return load_harness_file(BUILTIN / f"{self.name}.toml")

    @cache  # noqa: B019
    def recording(self, stem):
        return load_recording(self.folder / f"screens/{stem}.json")

    def user_files(self, project, url, trusted, servers):
        """The user's config as paths and contents, and their variables.

        It only signs in to the model at `url`, turns off update checks and telemetry, and holds the
        answers to first-run questions. `servers` has the commands of the user's own MCP servers.
        """
        raise NotImplementedError

    def add_own_hook(self, team, command):
        """Give the user a hook of their own that runs the command in each turn."""
        raise NotImplementedError

    def check_unchanged(self, team, path, before):
        assert (team.home / path).read_bytes() == before

    def agree_to_yolo(self, team):
        """Store the answer, if it asks once whether skipping permissions is meant."""

    def trust_hooks(self, team):
        """Store the answer, if it asks before it runs the user's own hooks."""

    def always_allow(self, team, tools):
        """Store the answer "always allow" for panepal's tools, outside a pane."""

    def prepare_for_limit(self, team):
        """Sign in as a user whose limit has a time at which it lifts."""

    def close_limit_dialog(self, team):
        """The user's own part, where the harness asks what to do about a limit."""

    def own_scenes(self, start):
        """More screens to record. Yields each one's label, what it shows, and its program."""
        return ()

    def needs_title(self, stem):
        """Whether only the title tells, in this recording, that it is streaming an answer."""
        return False

    def mcp_call(self, request, server, tool, arguments):
        for name in request.tools:
            if server in name and name.endswith(tool):
                return Call(name, arguments)
        return Say(f"I have no tool {tool} from {server}.")

    def is_tool_search(self, tool):
        """Whether the call of that tool only makes another one available."""
        return False

    def shell_call(self, request, command):
        return Call(self.shell_tool, {"command": command})

    def read_call(self, request, path):
        return Call(self.read_tool[0], {self.read_tool[1]: str(path)})

    def side_answer(self, path):
        """The JSON answer to a request that is not for the next reply, or None if it is."""

    def side_reply(self, request):
        """The reply to a request that offers tools but is no step of a turn, or None if it is."""

    def usage_limit(self, seconds):
        """The 429 with which its maker says that a limit lifts after this long."""
        return rate_limit({}, {"retry-after": seconds})

    def lasting_limit(self, seconds):
        """A 429 at which it gives up, and does not wait to try again by itself."""
        return self.usage_limit(seconds)


def rate_limit(error, headers):
    error = {"type": "rate_limit_error", "message": "Scripted limit"} | error
    return Refuse(429, {"type": "error", "error": error}, headers)


def after(seconds):
    return int(time.time()) + seconds


def json_servers(servers):
    return {name: {"command": argv[0], "args": argv[1:]} for name, argv in servers.items()}


def command_hook(event, command):
    """The form of a hook that many harnesses share."""
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def write(path, content, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(content if isinstance(content, str | bytes) else json.dumps(content))


@cache
def all_fixtures():
    """By the harness's name. A folder with no `fixture.py` is that of an untested harness."""
    found = {}
    for name in sorted(path.parent.name for path in FOLDER.glob("*/fixture.py")):
        module = importlib.import_module(f"tests.real_harnesses.fixtures.{name}.fixture")
        found[name] = module.FIXTURE(name)
    return found

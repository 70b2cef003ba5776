"""Every command, by the heading it has in the help, with the module that runs it."""

from typing import NamedTuple


class Command(NamedTuple):
    module: str
    """It defines `configure` and `run`. `module:name` means `configure_name` and `run_name`."""
    summary: str


START = Command("team.start", "Start agents, or add them to the running team.")

GROUPS = {
    "Teams": {
        "demo": Command("team.demo", "Watch two scripted agents do a task; needs no account."),
        "attach": Command("team.attach", "Reopen the window of a running team."),
        "ls": Command("team.ls", "List teams."),
        "stop": Command("team.stop", "End a team and all its processes."),
        "resume": Command("team.resume", "Start a stopped team again."),
        "remove": Command("team.remove", "End one agent and close its pane."),
        "restart": Command("team.restart", "Start one agent again."),
        "pause": Command("team.pause", "Hold all wakes."),
        "unpause": Command("team.unpause", "Resume message delivery."),
        "status": Command("team.status", "Show each agent's state, last turn and tokens."),
        "recap": Command("team.recap", "Show what happened since you last looked."),
        "interrupt": Command("team.interrupt", "End an agent's running turn, or everyone's."),
        "continue": Command("team.continue_work", "Have an agent go on with cut-off work."),
        "turns": Command("team.turns", "List an agent's turns, with answers and tokens."),
        "capture": Command("team.capture", "Print a pane's screen."),
        "keys": Command("team.keys", "Type into a pane."),
        "explain": Command("team.explain", "Show why a pane has its state and a wake is held."),
    },
    "Tasks": {
        "assign": Command("tasks.assign", "Give a task to an agent, and print its id."),
        "tasks": Command("tasks.list_tasks", "List tasks, with their states and changes."),
        "diff": Command("tasks.diff", "Print a task's whole change as a patch."),
        "comment": Command(
            "tasks.comment", "Comment on a line of a change, and send the comments."
        ),
        "approve": Command("tasks.approve", "Approve a task's present content."),
        "check": Command("tasks.check", "Run the project's check on a task."),
        "merge": Command("tasks.merge", "Land a task, and remove its agent and worktree."),
        "discard": Command("tasks.discard", "Drop a task; its work is kept under a ref."),
        "reserve": Command("tasks.reserve", "Reserve files, or list the reservations."),
    },
    "Mail": {
        "send": Command("mail.sending:send", "Send a message and print its id."),
        "ask": Command("mail.waiting:ask", "Send a request and print its answer."),
        "inbox": Command("mail.reading:inbox", "List unread mail without marking it read."),
        "read": Command("mail.reading:read", "Show mail and mark it read."),
        "ack": Command("mail.reading:ack", "Mark messages as read."),
        "reply": Command("mail.sending:reply", "Answer a message."),
        "cancel": Command("mail.cleanup:cancel", "Close a request or a task."),
        "wait": Command("mail.waiting:wait", "Wait for mail, or for an agent, task or play."),
        "tail": Command("mail.conversation:tail", "Print the conversation."),
        "events": Command("mail.conversation:events", "Print the channel's events as JSON lines."),
        "search": Command("mail.conversation:search", "Search the full text of messages."),
        "export": Command(
            "mail.import_export:export", "Write the conversation as Markdown, JSON or HTML."
        ),
        "list-channels": Command(
            "mail.who:list_channels", "List channels with their last activity."
        ),
        "prune": Command("mail.cleanup:prune", "Archive or delete old messages."),
        "delete": Command("mail.cleanup:delete", "Delete one message permanently."),
        "import": Command("mail.import_export:import", "Import mail from other tools."),
        "hook": Command("mail.hook", "Print a digest of unread mail for a start-up hook."),
        "mcp": Command("mail.mcp", "Run the stdio MCP server that harnesses talk to."),
    },
    "Directory": {
        "agents": Command("mail.who:agents", "List and search agents across projects."),
        "whois": Command("mail.who:whois", "Show one agent's profile."),
        "register": Command("mail.who:register", "Join the channel, and set a profile."),
        "ping": Command("mail.waiting:ping", "Test a round trip to an agent."),
        "flow": Command("mail.who:flow", "Draw who talks to whom."),
    },
    "Other machines": {
        "serve": Command("hub.serving:serve", "Run the HTTP hub."),
        "web": Command("hub.serving:web", "Serve the console for a browser or a phone."),
        "workspace": Command("hub.workspace", "Add, connect and remove a shared hub's workspaces."),
        "token": Command("hub.token", "Add, invite, list and revoke the hub's tokens."),
        "join": Command("hub.join", "Connect this machine to a hub."),
    },
    "Set-up": {
        "doctor": Command("doctor", "Check your setup and suggest fixes."),
        "harness": Command("harness", "List harnesses, or fit a new one: new, record, check."),
        "init": Command("init", "Write a commented config."),
        "completion": Command("completion", "Print the shell completion script."),
    },
}

# A harness of the user's own may have had one of these names before the command did.
YIELD_TO_A_HARNESS = (
    "ask",
    "cancel",
    "continue",
    "events",
    "interrupt",
    "turns",
    "recap",
    "harness",
    "web",
    "delete",
    "workspace",
    *GROUPS["Tasks"],
)
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}

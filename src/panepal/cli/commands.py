"""Every command, by the heading it has in the help, with the module that runs it."""

from typing import NamedTuple


class Command(NamedTuple):
    module: str
    """It defines `configure` and `run`. `module:name` means `configure_name` and `run_name`."""
    summary: str


START = Command("team.start", "Start agents, or add them to the running team.")

GROUPS = {
    "Tasks": {
        "assign": Command("tasks.assigning:assign", "Give a task to an agent, and print its id."),
        "tasks": Command("tasks.assigning:tasks", "List tasks, with their states and changes."),
        "diff": Command("tasks.reviewing:diff", "Print a task's whole change as a patch."),
        "comment": Command("tasks.reviewing:comment", "Comment on a line of a task's change."),
        "approve": Command("tasks.reviewing:approve", "Approve a task as it is now, or its plan."),
        "check": Command("tasks.reviewing:check", "Run the project's check on a task."),
        "merge": Command("tasks.landing:merge", "Check a task and merge it."),
        "discard": Command(
            "tasks.landing:discard", "Drop a task, and move its worktree to the trash."
        ),
        "rewind": Command("tasks.attempts:rewind", "Put a task's files back to an earlier turn."),
        "handoff": Command("tasks.attempts:handoff", "Have another agent go on with a task."),
        "compare": Command("tasks.attempts:compare", "Show a race's rivals side by side."),
        "run": Command("tasks.assigning:run", "Start the project's server in a task's folder."),
        "log": Command("tasks.log", "List ended tasks, or print one task's whole record."),
        "reserve": Command("tasks.assigning:reserve", "Reserve files, or list the reservations."),
    },
    "Teams": {
        "demo": Command("team.demo", "Watch one scripted agent review another; needs no account."),
        "attach": Command("team.relay:attach", "Reopen the window of a running team."),
        "ls": Command("team.all_teams:ls", "List teams."),
        "stop": Command("team.stop_resume:stop", "End a team and all its processes."),
        "resume": Command("team.stop_resume:resume", "Start a stopped team again."),
        "reload": Command("team.reloading", "Move a team to the installed version; no agent ends."),
        "remove": Command("team.panes:remove", "End one agent and close its pane."),
        "restart": Command("team.panes:restart", "Start one agent again."),
        "pause": Command("team.steering:pause", "Pause message delivery."),
        "unpause": Command("team.steering:unpause", "Resume message delivery."),
        "status": Command("team.status:status", "Show each agent's state, last turn and tokens."),
        "recap": Command("team.all_teams:recap", "Show what happened since you last looked."),
        "interrupt": Command(
            "team.steering:interrupt", "End an agent's running turn, or everyone's."
        ),
        "continue": Command("team.steering:continue", "Ask an agent to continue interrupted work."),
        "turns": Command("team.status:turns", "List an agent's turns, with answers and tokens."),
        "capture": Command("team.panes:capture", "Print a pane's screen."),
        "keys": Command("team.panes:keys", "Type into a pane."),
        "explain": Command("team.panes:explain", "Explain a pane's state, and why its mail waits."),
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
        "harness": Command("harness", "List harnesses, or add one: new, record, check."),
        "init": Command("init", "Write a commented config."),
        "completion": Command("completion", "Print the shell completion script."),
    },
}

FIRST_DAY = {
    "Tasks": ("assign", "tasks", "diff", "merge", "discard"),
    "Teams": ("attach", "send", "stop", "resume"),
    "Also": ("demo", "web", "doctor"),
}
"""What `--help` lists."""

COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}

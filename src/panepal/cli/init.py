import argparse
from importlib.resources import files
from pathlib import Path

from panepal.cli.context import home_of
from panepal.cli.output import warn
from panepal.config.settings import PROJECT_FILE, USER_FILE
from panepal.errors import PanepalError
from panepal.names import check_channel_name
from panepal.paths import project_root, write_private_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--global", dest="for_user", action="store_true", help="write the config for all projects"
    )


def run(args: argparse.Namespace) -> None:
    templates = files("panepal.config") / "templates"
    path = home_of(args) / USER_FILE if args.for_user else project_root(Path.cwd()) / PROJECT_FILE
    if path.exists():
        raise PanepalError(f"{path} already exists. Edit it, or move it away first.")
    head = "version = 1\n"
    if args.channel and not args.for_user:
        head += f'channel = "{check_channel_name(args.channel)}"\n'
    parts = ["settings.toml", *([] if args.for_user else ["team.toml"])]
    text = "\n".join([head, *((templates / part).read_text("utf-8") for part in parts)])
    if args.for_user:
        write_private_file(path, text.encode())
    else:
        try:
            path.write_text(text, "utf-8")
        except OSError as error:
            raise PanepalError(f"Cannot write {path}: {error.strerror}. Try --global.") from error
    warn(f"Wrote {path}.")

import argparse

from panepal.cli.mail import compose


def configure(parser: argparse.ArgumentParser) -> None:
    compose.configure(parser)


def run(args: argparse.Namespace) -> None:
    compose.send(args)

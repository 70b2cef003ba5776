"""The files that users edit, and the harnesses that they describe."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from panepal.cli.doctor.finding import Finding, Level, fault_from
from panepal.config import Settings, load_settings
from panepal.config.consent import awaiting_consent
from panepal.config.play import load_play, play_files
from panepal.config.themes import load_theme, theme_files
from panepal.errors import PanepalError
from panepal.harness import (
    Harness,
    LaunchRequest,
    broken_harness_files,
    last_lacked_tools,
    load_harnesses,
    locate,
    prepare_launch,
)
from panepal.harness.version import installed_version

_PATIENCE_SECONDS = 60


def check(home: Path, project: Path) -> Iterator[Finding]:
    settings = Settings()
    try:
        settings = load_settings(home, project)
        load_theme(home, settings.theme)
        yield Finding("config", Level.OK, "The settings load.")
    except PanepalError as error:
        yield fault_from("config", error)
    for kind, files, load in (("theme", theme_files, load_theme), ("play", play_files, load_play)):
        for name in files(home):
            try:
                load(home, name)
            except PanepalError as error:
                yield fault_from(kind, error)
    for name, broken in broken_harness_files(home).items():
        yield fault_from(name, broken)
    with ThreadPoolExecutor() as pool:
        harnesses = list(load_harnesses(home).values())
        if not _is_agreed(home, settings):
            harnesses = [
                _never_run(one) if one.path.is_relative_to(home) else one for one in harnesses
            ]
        yield from pool.map(lambda one: _check(one, settings, home, project), harnesses)


def _is_agreed(home: Path, settings: Settings) -> bool:
    """A project's files can name a home, whose harness files need the person's consent."""
    try:
        return home not in awaiting_consent(home, settings)
    except PanepalError:  # One of its files is broken, which has a finding of its own.
        return False


def _never_run(harness: Harness) -> Harness:
    return replace(harness, tested_version=None)


def _check(harness: Harness, settings: Settings, home: Path, project: Path) -> Finding:
    override = settings.override_for(harness)
    if override and override.command:
        # It may come from a project's file, to which the person has not agreed: never run it.
        harness = _never_run(settings.applied_to(harness))
    elif not harness.path.is_relative_to(home) and not locate(harness, os.environ):
        return Finding(harness.name, Level.NOTE, "Not installed.", harness.install_hint)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            request = LaunchRequest(home, "doctor", "doctor", project, Path(scratch), ("panepal",))
            program = prepare_launch(harness, request).argv[0]
    except PanepalError as error:
        return fault_from(harness.name, error)
    if last_lacked_tools(home, harness):
        detail = "panepal's tools never arrived when it last ran in a pane."
        return Finding(harness.name, Level.FAULT, detail, harness.tools_hint)
    if harness.tested_version:
        return _check_version(harness, program)
    woken = "" if harness.wakeable else ", which is never typed into"
    return Finding(harness.name, Level.OK, f"{program}{woken}.")


def _check_version(harness: Harness, program: str) -> Finding:
    name = harness.name
    try:
        version = installed_version(harness, program, _PATIENCE_SECONDS) or "An unknown version"
    except PanepalError as error:
        return Finding(name, Level.FAULT, str(error), harness.install_hint)
    if version == harness.tested_version:
        return Finding(name, Level.OK, f"{version} at {program}.")
    return Finding(
        name,
        Level.NOTE,
        f"{version} at {program}; its rules were tested with {harness.tested_version}.",
        f"If its pane shows as unknown, upgrade both, or run 'panepal harness record {name}'.",
    )

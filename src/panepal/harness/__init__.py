"""Agent CLIs as data: how to start one, and how to read its state from its screen."""

from panepal.harness.catalog import (
    broken_harness_files,
    find_harness,
    last_lacked_tools,
    load_harnesses,
    note_tools,
    shared_services,
)
from panepal.harness.file import load_harness_file
from panepal.harness.launch import Launch, LaunchRequest, locate, prepare_launch
from panepal.harness.model import Harness, SharedServices
from panepal.harness.screen import PaneState, Reading, ScreenView, read_screen

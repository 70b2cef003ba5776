"""The files that users edit: settings, themes and plays. docs/configuration.md describes them."""

from panepal.config.settings import LAYOUTS, HarnessOverride, Settings, load_settings

__all__ = ["LAYOUTS", "HarnessOverride", "Settings", "load_settings"]

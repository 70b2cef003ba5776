"""The small process that holds a team's PTYs, so that its agents outlive the host.

A keeper is never upgraded while its team runs, so later hosts must still speak its messages.
It imports all that it needs as it starts, and nothing else of panepal.
"""

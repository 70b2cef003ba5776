"""What a program asks of the world outside its screen."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Bell:
    pass


@dataclass(frozen=True, slots=True)
class Copy:
    text: str


@dataclass(frozen=True, slots=True)
class Notify:
    text: str


Event = Bell | Copy | Notify

"""Calls the mail operations under any name, so that a test reads as a conversation."""

from panepal.calls.callers import HOST, Caller, Role
from panepal.mail.model.types import MailFilter, ProfileChanges, SendOptions
from panepal.mail.operations import directory, history, mailbox, moderation, upkeep
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.queries.prunable import PruneRule

_AS_THE_PERSON = {
    each.name: each
    for each in (
        *(moderation.pause, moderation.unpause, moderation.withhold, moderation.release),
        *(moderation.seal, moderation.unseal, upkeep.check_writable),
        *(directory.members, directory.channels, directory.agents, directory.whois),
        *(history.entries, history.count_after, history.traffic, history.overview),
    )
}


class Channel:
    def __init__(self, home, name, reach=None, remote=False):
        self.name, self.mail = name, LocalConnection(home, name, reach=reach)
        self._is_remote = remote

    def __getattr__(self, name):
        if name not in _AS_THE_PERSON:
            return getattr(self.mail, name)
        return lambda *args, **kwargs: _AS_THE_PERSON[name](self.mail, *args, **kwargs)

    def of(self, name):
        if self._is_remote and name != "human":
            return self.mail.acting_as(Caller(Role.TOKEN, name))
        return self.mail.acting_as(HOST if name == "panepal" else Caller.named(name))

    def join(self, name, **profile):
        directory.register(self.of(name), ProfileChanges(**profile))

    def leave(self, name):
        directory.leave_channel(self.of(name))

    def present(self, name):
        return self.of(name).present()

    def send(self, sender, body, **options):
        return mailbox.send(self.of(sender), body, SendOptions(**options))

    def unread(self, name, limit=None, newest_first=False, **only):
        return mailbox.unread(self.of(name), limit, newest_first, MailFilter(**only))

    def take(self, name, limit=None, characters=None, id=None, **only):
        return mailbox.take(self.of(name), limit, characters, id, MailFilter(**only))

    def mark_read(self, name, ids, and_earlier=False):
        mailbox.mark_read(self.of(name), ids, and_earlier)

    def put_back(self, name, ids):
        mailbox.put_back(self.of(name), ids)

    def status(self, name):
        return mailbox.status(self.of(name))

    def cancel(self, id, by):
        return mailbox.cancel(self.of(by), id)

    def note_reminded(self, name, ids):
        mailbox.note_reminded(self.of(name), ids)

    def get(self, id, viewer="human"):
        return history.get(self.of(viewer), id)

    def attachment(self, id, name, viewer="human"):
        return history.attachment(self.of(viewer), id, name)

    def page(self, limit, before=None, after=None, viewer="human", whole=False, **only):
        return history.page(self.of(viewer), limit, before, after, whole, MailFilter(**only))

    def prune(self, act=True, delete=False, **rule):
        return upkeep.prune(self.mail, PruneRule(**rule), act, delete)

"""A hub whose workspaces all have a channel `shop`, and private things that say so by a word."""

from panepal.mail.model.types import Upload
from panepal.mail.service import workspaces
from panepal.mail.store import workspaces as stored
from tests.support.channel import Channel

PRIVATE = "zqprivate"
VICTIMS = ("default", "north")


def add_private_things(home):
    """Returns the id of an open request that has an attachment."""
    shop, vault = Channel(home, "shop"), Channel(home, f"{PRIVATE}-vault")
    shop.join("ada", public=True, offers=["open to all"])
    shop.join("far", charter=PRIVATE)
    shop.join(f"{PRIVATE}-agent")
    vault.send("human", PRIVATE)
    file = [Upload("a.txt", PRIVATE.encode())]
    options = {"subject": PRIVATE, "key": "a2a-m", "attachments": file, "request": True}
    shop.send("far", PRIVATE, to="ada", **options)
    return shop.send("ada", PRIVATE, to="far", **options).message.id


def set_up(root):
    """`friend` is connected to both victims, `stranger` only to `friend`. Returns private ids."""
    for name in ("north", "friend", "stranger"):
        workspaces.add(root, name)
    for name in (*VICTIMS, "stranger"):
        workspaces.connect(
            stored.named(root, name), workspaces.invite(stored.named(root, "friend"))
        )
    return {name: add_private_things(stored.home_of(root, name)) for name in VICTIMS}


def private_state(root):
    """What an outsider must not be able to change: all but the mail to the public agent."""
    found = []
    for name in VICTIMS:
        home = stored.home_of(root, name)
        shop = Channel(home, "shop")
        entries = [one for one in shop.page(999) if not one.message.sender.startswith("friend:")]
        profiles = [(one.address, one.charter) for one in shop.agents() if ":" not in one.channel]
        tokens = sorted(home.glob("hub/tokens/*"))
        found.append((entries, profiles, shop.overview().pause, tokens, stored.load(root)[name]))
    return found

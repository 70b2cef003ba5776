"""A team in the middle of its work, with something to show on every page."""

from panepal.mail.model.types import Upload
from tests.support.command import panepal
from tests.support.probes import Probes
from tests.support.repository import commit
from tests.support.teams import shows
from tests.team.tasks.conftest import Shop

_BEFORE = """from decimal import Decimal

RATE = Decimal("0.19")


def total(lines):
    net = sum(line.price * line.count for line in lines)
    return round(net * (1 + RATE), 2)
"""
_AFTER = """from decimal import ROUND_HALF_UP, Decimal

RATE = Decimal("0.19")
CENT = Decimal("0.01")


def total(lines):
    gross = (line.price * line.count * (1 + RATE) for line in lines)
    return sum(one.quantize(CENT, ROUND_HALF_UP) for one in gross)
"""
_PERMISSION = "\r\n".join(
    [
        "\x1b[?25l\x1b[H\x1b[2J\x1b[32m●\x1b[0m The migration is written. It has to run once.",
        "",
        "\x1b[34m" + "─" * 78 + "\x1b[0m",
        " \x1b[1;34mRun this command?\x1b[0m",
        "",
        "   python manage.py migrate invoices",
        "   \x1b[2mAdds the column for rounded totals\x1b[0m",
        "",
        " \x1b[36m❯ 1. Yes\x1b[0m",
        "   2. Yes, and don't ask again",
        "   3. No",
    ]
)


def busy_shop(home, project):
    """Returns the shop, and the id of its finished task."""
    shop, probes = Shop(home, project), Probes(home, project.parent)
    commit(project, {"invoice.py": _BEFORE})
    test = "def test_each_line_is_rounded():\n    assert total(THREE_PENS) == Decimal('3.54')\n"
    task = shop.assign("ada", "Round the tax on each line of an invoice", "--worktree")
    shop.work(
        shop.ada,
        {"invoice.py": _AFTER, "test_invoice.py": test},
        "Each line is now rounded half up, and a test covers it.",
    )
    panepal("wait", "--task", task)
    panepal("db=agent", "--detach")
    shows("db", ">")
    probes.print("db", _PERMISSION)
    probes.report("db", "blocked")
    mail = shop.mail
    mail.join("ada", model="scripted", offers=["Python", "tax rules"], charter="Owns invoicing.")
    mail.join("ci", harness="codex", offers=["test runs"], charter="Runs the suite on the server.")
    ask = mail.send("ada", "Can you run the invoice tests on my branch?", to="ci", request=True)
    mail.take("ci")
    mail.send(
        "ci",
        "**41 passed**, 1 failed:\n```\ntest_credit_note: expected -3.54, got -3.53\n```",
        in_reply_to=ask.message.id,
        wake=False,
        attachments=[Upload("pytest.log", b"41 passed, 1 failed\n" * 200)],
    )
    mail.send("db", "The totals column is ready in `0042_totals.py`.", to="ci", labels=["schema"])
    mail.send(
        "ci",
        "Should credit notes round away from zero too? It changes 12 old invoices.",
        to="human",
        request=True,
    )
    docs = type(mail)(home, "docs")
    docs.join("writer", offers=["release notes"])
    docs.send("writer", "The draft is in `CHANGES.md`.")
    mail.send("human", "Keep the old invoices as they are.", to="ci")
    return shop, task

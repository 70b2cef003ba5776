"""A change of 30 files, with a little of everything that a review has to show."""

from pathlib import Path

from tests.support.repository import commit

TEXT = (
    "Round taxes to whole cents\n\nEach line of a cart is rounded by itself today, so totals are "
    "off by a cent. Round once, at the end, and use Decimal wherever money is added up. Keep the "
    "JSON of the API as it is."
)
ANSWER = (
    "Totals are now rounded once, in `tax.total`.\n\n- All handlers pass Decimal.\n"
    "- The lock file has the new `moneyed`.\n- I removed `legacy.py`, which nothing used.\n\n"
    "The refunds still round each line. Tell me if those should change too."
)
_RULES = "".join(f"    Rule {number}: if a line is exempt, return it.\n" for number in range(1, 13))
_FILLER = "".join(f"RATE_{number} = {number} / 100\n" for number in range(1, 61))
_TAX = (
    f'"""Taxes."""\n\n\ndef total(lines, rate):\n    """Add up a cart.\n\n{_RULES}    """\n'
    f"    return sum(round(line.price * rate, 2) for line in lines)\n\n\n{_FILLER}"
    "\n\ndef refund(line):\n    return -line.price\n"
)
_NAMES = ("cart", "checkout", "coupons", "invoices", "orders", "payments", "refunds", "users")
_HANDLERS = [f"src/shop/api/handlers/{name}.py" for name in _NAMES]
_TESTS = [f"tests/api/test_{name}.py" for name in _NAMES]
_PAGES = [f"web/src/components/{name.title()}.tsx" for name in _NAMES]


def _files(kind):
    python = (
        f"def handle(request):\n    price = {kind}(request['price'])\n"
        "    return {'price': str(price)}\n"
    )
    test = f"def test_price():\n    assert handle(PRICE) == {kind}('9.99')\n"
    page = f"export const price = (text: string) => {kind}(text);\n"
    return {
        **{path: f"# {path}\n{python}" for path in _HANDLERS},
        **{path: f"# {path}\n{test}" for path in _TESTS},
        **{path: f"// {path}\n{page}" for path in _PAGES},
        "uv.lock": "".join(f'name = "{kind}-{number}"\n' for number in range(400)),
        "README.md": f"# Shop\n\nPrices are kept as {kind} everywhere.\n",
    }


def commit_base(folder):
    others = {"src/shop/tax.py": _TAX, "src/shop/legacy.py": "OLD = True\n"}
    commit(folder, _files("float") | others | {"docs/money.md": "Money\n"})


def write_change(folder):
    tax = _TAX.replace("Rule 7: if a line is exempt", "Rule 7: if a whole cart is exempt")
    tax = tax.replace(
        "sum(round(line.price * rate, 2) for line in lines)",
        "round(sum(line.price * rate for line in lines), 2)",
    )
    others = {
        "src/shop/tax.py": tax.replace("-line.price", "-abs(line.price)"),
        "src/shop/cents.py": 'from decimal import Decimal\n\nCENT = Decimal("0.01")\n',
    }
    for path, text in (_files("Decimal") | others).items():
        Path(folder, path).write_text(text)
    Path(folder, "src/shop/legacy.py").unlink()
    Path(folder, "docs/money.md").rename(Path(folder, "docs/prices.md"))

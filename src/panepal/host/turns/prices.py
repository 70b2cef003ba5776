"""Estimates costs from the table that `genai-prices` ships. Nothing is downloaded.

That package takes a second and 40 MB to load, so a short-lived process looks each model up once.
"""

import asyncio
import json
import logging
import sys
from collections.abc import Mapping, Sequence

from panepal.harness.turn_events import TurnEvent
from panepal.host.ipc.client import PYTHON
from panepal.turns.model import Usage

Tiers = Sequence[Sequence[float]]
"""Pairs of the input's size above which a price holds, and that price for a million tokens."""
Rates = Mapping[str, Tiers]
_KINDS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")

log = logging.getLogger(__name__)


class Prices:
    def __init__(self) -> None:
        self._rates: dict[str | None, Rates] = {None: {}}

    async def usage_of(self, reply: TurnEvent) -> Usage:
        if reply.model and reply.model not in self._rates:
            self._rates[reply.model] = await _ask_for_rates(reply.model)
        return priced(reply, self._rates[reply.model])


def priced(reply: TurnEvent, rates: Rates) -> Usage:
    whole, output = int(reply.input_tokens or 0), int(reply.output_tokens or 0)
    read, written = int(reply.cached_tokens or 0), int(reply.cache_write_tokens or 0)
    if "input_mtok" not in rates:
        return Usage(whole, output, read, lacks_prices=bool(whole or output))
    counts = (max(whole - read - written, 0), output, read, written)
    cost = 0.0
    for kind, count in zip(_KINDS, counts, strict=True):
        tiers = rates.get(kind) or rates["input_mtok"]
        cost += count * [price for start, price in tiers if whole > start][-1] / 1e6
    return Usage(whole, output, read, cost)


def rates_of(model: str) -> Rates:
    """Empty for a model that the table does not have. The name may start with `provider/`."""
    from genai_prices import Usage as TableUsage
    from genai_prices import calc_price
    from genai_prices.types import TieredPrices

    provider, _, name = model.partition("/")
    for model_ref, provider_id in ((name or model, provider if name else None), (name, None)):
        try:
            found = calc_price(TableUsage(), model_ref, provider_id=provider_id).model_price
        except LookupError:
            continue
        return {
            kind: [(-1, float(price.base)), *((one.start, float(one.price)) for one in price.tiers)]
            if isinstance(price, TieredPrices)
            else [(-1, float(price))]
            for kind in _KINDS
            if (price := getattr(found, kind, None)) is not None
        }
    return {}


async def _ask_for_rates(model: str) -> Rates:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(*PYTHON, __name__, stdin=pipe, stdout=pipe)
        rates: Rates = json.loads((await process.communicate(model.encode()))[0])
    except (OSError, ValueError) as error:
        log.warning("The price of %r is not known: %s", model[:80], error)
        return {}
    return rates


if __name__ == "__main__":
    print(json.dumps(rates_of(sys.stdin.buffer.read().decode())))

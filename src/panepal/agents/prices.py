"""Estimates costs from the table that `genai-prices` ships. Nothing is downloaded.

That package takes a second and 40 MB to load, so a short-lived process looks each model up once.
"""

import asyncio
import json
import logging
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from panepal.agents.turns.model import Usage
from panepal.config.settings import ModelPrices
from panepal.harness.turn_events import TurnEvent
from panepal.ipc.installation import PYTHON

Tiers = Sequence[Sequence[float]]
"""Pairs of the input's size above which a price holds, and that price for a million tokens."""
UNNAMED_MODEL = "unknown"
_KINDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_ANY_SIZE = -1
_ANY_MAKER = "any maker"

log = logging.getLogger(__name__)


class Rates(NamedTuple):
    by_kind: Mapping[str, Tiers]
    assumed_from: str | None = None
    """For a model with no known price, the maker whose highest prices these are."""


class Prices:
    def __init__(self, configured: ModelPrices) -> None:
        self._configured = configured
        self._rates: dict[str, Rates] = {}

    async def rates_for(self, model: str) -> Rates:
        if model not in self._rates:
            self._rates[model] = self._configured_rates(model) or await _ask_for_rates(model)
        return self._rates[model]

    def _configured_rates(self, model: str) -> Rates | None:
        name = model.lower()
        prices = self._configured.get(name) or self._configured.get(name.partition("/")[2])
        if prices is None:
            return None
        return Rates({kind: [(_ANY_SIZE, price)] for kind, price in prices.items()})


def priced(event: TurnEvent, rates: Rates) -> Usage:
    whole = int(event.input_tokens or 0)
    output = int(event.output_tokens or 0)
    read = int(event.cached_tokens or 0)
    written = int(event.cache_write_tokens or 0)
    written_for_an_hour = min(int(event.cache_write_1h_tokens or 0), written)
    counts = {
        "input": max(whole - read - written, 0),
        "output": output,
        "cache_read": read,
        "cache_write": written - written_for_an_hour,
        "cache_write_1h": written_for_an_hour,
    }
    cost = sum(count * _price(rates, kind, whole) for kind, count in counts.items()) / 1e6
    if rates.assumed_from:
        return Usage(whole, output, read, lacks_prices=bool(whole or output), assumed_cost=cost)
    return Usage(whole, output, read, cost)


def _price(rates: Rates, kind: str, input_size: int) -> float:
    if tiers := rates.by_kind.get(kind):
        return [price for start, price in tiers if input_size > start][-1]
    if kind == "input":
        return 0.0  # The table lists a free model with no prices.
    return _price(rates, "cache_write" if kind == "cache_write_1h" else "input", input_size)


def rates_of(model: str) -> Rates:
    """The name may start with `provider/`."""
    from genai_prices import Usage as TableUsage
    from genai_prices import calc_price

    provider, _, name = model.partition("/")
    for model_ref, provider_id in ((name or model, provider if name else None), (name, None)):
        try:
            found = calc_price(TableUsage(), model_ref, provider_id=provider_id)
        except LookupError:
            continue
        return Rates(_tiers_by_kind(found.model_price))
    return _highest_rates(model.rpartition("/")[2].lower())


def _highest_rates(model: str) -> Rates:
    from genai_prices.data_snapshot import get_snapshot

    makers = [(one, one.model_match) for one in get_snapshot().providers if one.model_match]
    own = [(maker, names) for maker, names in makers if names.is_match(model)][:1]
    now = datetime.now(UTC)
    highest: dict[str, float] = {}
    for maker, names in own or makers:
        # A maker that hosts other makers' models lists those too.
        for known in (one for one in maker.models if names.is_match(one.id)):
            for kind, tiers in _tiers_by_kind(known.get_prices(now)).items():
                highest[kind] = max(highest.get(kind, 0.0), *(price for _, price in tiers))
    by_kind = {kind: [(_ANY_SIZE, price)] for kind, price in highest.items()}
    return Rates(by_kind, own[0][0].name if own else _ANY_MAKER)


def _tiers_by_kind(model_price: object) -> dict[str, Tiers]:
    from genai_prices.types import TieredPrices

    by_kind: dict[str, Tiers] = {}
    for kind in _KINDS:
        price = getattr(model_price, f"{kind}_mtok", None)
        if isinstance(price, TieredPrices):
            higher = [(one.start, float(one.price)) for one in price.tiers]
            by_kind[kind] = [(_ANY_SIZE, float(price.base)), *higher]
        elif price is not None:
            by_kind[kind] = [(_ANY_SIZE, float(price))]
    return by_kind


async def _ask_for_rates(model: str) -> Rates:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(*PYTHON, __name__, stdin=pipe, stdout=pipe)
        output, _ = await process.communicate(model.encode())
        return Rates(*json.loads(output))
    except (OSError, ValueError) as error:
        log.warning("The price of %r is not known: %s", model[:80], error)
        return Rates({}, _ANY_MAKER)


if __name__ == "__main__":
    print(json.dumps(rates_of(sys.stdin.buffer.read().decode())))

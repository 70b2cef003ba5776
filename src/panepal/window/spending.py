"""Tokens and their estimated cost, in words. Each list has the longest form first."""

from panepal.agents.turns.model import Usage


def usage_labels(usage: Usage | None) -> list[str]:
    if usage is None:
        return []
    return [str(usage)] if usage.cost_usd is None else [str(usage), f"~${usage.cost_usd:.2f}"]


def spending_labels(usage: Usage | None, budget: float) -> list[str]:
    if not budget:
        return usage_labels(usage)
    limit = f"${budget:,.0f}" if budget == int(budget) else f"${budget:,.2f}"
    if usage is None:
        return [f"budget {limit}"]
    if usage.cost_usd is not None:
        return [f"{label} of {limit}" for label in usage_labels(usage)]
    spent = f"counted as ${usage.budget_cost:.2f} of {limit}"
    return [f"{usage}, {spent}", spent]

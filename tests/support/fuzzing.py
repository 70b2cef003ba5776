"""Seeded damage to JSON and to bytes."""

import copy
import json

ODD_VALUES = (
    *(None, True, 0, -1, 1.5, 2**70, 1e308, float("nan"), float("inf"), [], {}, [[]], [None]),
    *("", " ", "\0", "\ud800", "../x", "a/b/c", "é\x1b[2J", "x" * 300, "all", "any", "human"),
    *("9999-12-31T23:59:59-23:00", "0001-01-01", {"a": {}}, ["\ud800"], [{"name": 5}]),
)


def with_an_odd_value(chance, document):
    """A copy in which one value, at any depth, is replaced or left out."""
    root = [copy.deepcopy(document)]
    table, key = chance.choice(list(_places(root)))
    if table is not root and chance.random() < 0.1:
        del table[key]
    else:
        table[key] = chance.choice(ODD_VALUES)
    return root[0]


def damaged(chance, content):
    """JSON, or one of its lines, mostly gets an odd value. Anything else gets odd bytes."""
    for parts in ([content], content.split(b"\n")):
        number = chance.randrange(len(parts))
        try:
            document = json.loads(parts[number])
        except ValueError:
            continue
        if chance.random() < 0.85:
            parts[number] = json.dumps(with_an_odd_value(chance, document)).encode()
            return b"\n".join(parts)
    start = chance.randrange(len(content) + 1)
    odd = chance.choice([b"", b"\0", b"\xff\xfe", b'"', b"[" * 2000, b"\\u0000", b"\n", b"=", b"{"])
    return content[:start] + odd + content[start + chance.choice([0, 1, 9, 10**6]) :]


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])

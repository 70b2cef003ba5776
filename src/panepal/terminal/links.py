"""Numbers the links of OSC 8, so that a pen can hold one."""

import re
from urllib.parse import quote

_LONGEST_URL = 2083
_BUDGET = 1_000_000
_BYTES_OF_BOOKKEEPING = 150
_SCHEME = re.compile(r"(?!javascript:|vbscript:|data:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_PRINTABLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))


class Links:
    """When the budget is spent the oldest links are forgotten, and their text stays as text."""

    def __init__(self) -> None:
        self.urls: dict[int, str] = {}
        self._numbers: dict[str, int] = {}
        self._newest = 0
        self._spent = 0

    def number(self, url: str) -> int:
        """Return 0 for anything that is not fit to be a link."""
        if len(url) > _LONGEST_URL or not _SCHEME.match(url):
            return 0
        url = quote(url, safe=_PRINTABLE_ASCII)
        if url not in self._numbers:
            self._newest += 1
            self._numbers[url] = self._newest
            self.urls[self._newest] = url
            self._spent += len(url) + _BYTES_OF_BOOKKEEPING
            while self._spent > _BUDGET:
                oldest = self.urls.pop(self._newest - len(self.urls) + 1)
                del self._numbers[oldest]
                self._spent -= len(oldest) + _BYTES_OF_BOOKKEEPING
        return self._numbers[url]

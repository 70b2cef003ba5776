"""One row of cells, kept so that writing a run of text costs the same at any length."""

from bisect import bisect_left, bisect_right

from panepal.terminal.widths import TAIL

# A row that has left the screen: only its text if that says everything, or else all its fields.
Packed = str | tuple[str, list[int], list[int], bool, dict[int, str] | None]


class Row:
    """
    `text` has one character a cell, and cells past its end are blank. A TAIL always follows the
    wide character that it belongs to. `pens[i]` styles the cells up to `ends[i]`; the last end is
    `len(text)`, and neighbouring pens differ. `marks` holds the rest of each cell that has more
    than one code point.
    """

    __slots__ = ("ends", "marks", "pens", "text", "wrapped")

    def __init__(self, text: str = "", pen: int = 0) -> None:
        self.text = text
        self.ends: list[int] = [len(text)] if text else []
        self.pens: list[int] = [pen] if text else []
        self.wrapped = False
        self.marks: dict[int, str] | None = None

    def pack(self) -> Packed:
        if self.wrapped or self.marks or any(self.pens):
            return self.text, self.ends, self.pens, self.wrapped, self.marks
        return self.text

    @classmethod
    def unpack(cls, packed: Packed) -> "Row":
        if isinstance(packed, str):
            return cls(packed)
        row = cls()
        row.text, row.ends, row.pens, row.wrapped, row.marks = packed
        return row

    def write(self, x: int, cells: str, pen: int) -> None:
        """Put `cells`, which must not be empty, at column `x`."""
        text = self.text
        ends = self.ends
        pens = self.pens
        length = len(text)
        end = x + len(cells)
        if x >= length:
            if x > length:
                text = text.ljust(x)
                if pens and not pens[-1]:
                    ends[-1] = x
                else:
                    ends.append(x)
                    pens.append(0)
            self.text = text + cells
            if pens and pens[-1] == pen:
                ends[-1] = end
            else:
                ends.append(end)
                pens.append(pen)
            return

        # To overwrite half of a wide character blanks its other half.
        if text[x] == TAIL:
            x = x - 1
            cells = " " + cells
        if end < length and text[end] == TAIL:
            end = end + 1
            cells = cells + " "
        self.text = text[:x] + cells + text[end:]
        if self.marks:
            self.marks = {at: m for at, m in self.marks.items() if not x <= at < end} or None

        first = bisect_right(ends, x)
        if pens[first] == pen and end <= ends[first]:
            return
        after = bisect_right(ends, end, first)
        if after < len(pens) and pens[after] == pen:
            end = ends[after]
            after += 1
        if pens[first] != pen:
            if x > (ends[first - 1] if first else 0):
                ends[first:after] = (x, end)
                pens[first:after] = (pens[first], pen)
                return
            if first and pens[first - 1] == pen:
                first -= 1
        ends[first:after] = (end,)
        pens[first:after] = (pen,)

    def cut(self, x: int, pen: int) -> None:
        """Blank the wide character, if there is one, that lies across the left edge of `x`."""
        if self.text[x : x + 1] == TAIL:
            self.write(x, " ", pen)

    def truncate(self, x: int) -> None:
        """Blank every cell from `x` on."""
        if x >= len(self.text):
            return
        self.cut(x, 0)
        self.text = self.text[:x]
        kept = bisect_left(self.ends, x) + 1 if x else 0
        del self.ends[kept:], self.pens[kept:]
        if kept:
            self.ends[-1] = x
        if self.marks:
            self.marks = {at: mark for at, mark in self.marks.items() if at < x} or None

    def slice(self, start: int, end: int) -> "Row":
        """A copy of some cells. Half of a wide character becomes a space."""
        part = Row()
        text = self.text[start:end]
        if not text:
            return part
        end = start + len(text)
        whole_end = end
        if text[0] == TAIL:
            text = " " + text[1:]
        if self.text[end : end + 1] == TAIL:
            text = text[:-1] + " "
            whole_end -= 1
        part.text = text
        first = bisect_right(self.ends, start)
        last = bisect_left(self.ends, end)
        part.ends = [at - start for at in self.ends[first:last]] + [len(text)]
        part.pens = self.pens[first : last + 1]
        if marks := self.marks:
            part.marks = {x - start: marks[x] for x in range(start, whole_end) if x in marks}
        return part

    def extend(self, other: "Row") -> None:
        if not other.text:
            return
        offset = len(self.text)
        if self.pens and self.pens[-1] == other.pens[0]:
            del self.ends[-1], self.pens[-1]
        self.text += other.text
        self.ends += [end + offset for end in other.ends]
        self.pens += other.pens
        if other.marks:
            self.marks = self.marks or {}
            self.marks.update((x + offset, mark) for x, mark in other.marks.items())

    def pad(self, length: int) -> None:
        if len(self.text) < length:
            self.write(len(self.text), " " * (length - len(self.text)), 0)

    def pen_at(self, x: int) -> int:
        return self.pens[bisect_right(self.ends, x)] if x < len(self.text) else 0

    def cluster(self, x: int) -> str:
        return self.text[x] + self.marks.get(x, "") if self.marks else self.text[x]

    def set_marks(self, x: int, marks: str) -> None:
        if self.marks is None:
            self.marks = {}
        self.marks[x] = marks

    def read(self, start: int = 0, end: int | None = None) -> str:
        """The text of the characters that start in these columns."""
        text = self.text[start:end]
        if marks := self.marks:
            text = "".join(char + marks.get(x, "") for x, char in enumerate(text, start))
        return text.replace(TAIL, "")

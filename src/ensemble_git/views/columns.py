"""Fitting rows into a fixed number of a terminal's columns and lines."""

from collections.abc import Sequence

from rich.text import Text

_GAP = 2
_NARROWEST = 8


def lines(rows: Sequence[Sequence[Text]], width: int, main: int, spare: int = -1) -> list[Text]:
    """One line for each row. The column `main` is cut last, and `spare` is shown only whole."""
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]

    def excess() -> int:
        return 1 + sum(size + _GAP for size in widths if size) - _GAP - width

    if widths and spare >= 0 and excess() > 0:
        widths[spare] = 0
    while excess() > 0:
        widest = max(range(len(widths)), key=lambda n: widths[n] / (2 if n == main else 1))
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1
    joined = (
        Text(" " * _GAP).join(fit(c, size) for c, size in zip(row, widths, strict=True) if size)
        for row in rows
    )
    return [fit(Text(" ") + line, width) for line in joined]


def fit(words: Text, width: int) -> Text:
    fitted = words.copy()
    fitted.rstrip()
    fitted.truncate(max(1, width), overflow="ellipsis", pad=True)
    return fitted


def spread(left: Text, right: Text, width: int, filler: str = " ") -> Text:
    """`right` at the end of the line, if there is room for it."""
    room = width - left.cell_len - right.cell_len
    if room < 1:
        right, room = Text(), max(0, width - left.cell_len)
    return fit(Text.assemble(left, (filler * room, "dim"), right), width)


def share(room: int, wants: Sequence[int], weights: Sequence[int]) -> list[int]:
    """Deal out lines by weight. What one does not want goes to the others."""
    given = [0] * len(wants)
    for _ in range(min(room, sum(wants))):
        hungry = (n for n, want in enumerate(wants) if given[n] < want)
        given[min(hungry, key=lambda n: given[n] / weights[n])] += 1
    return given

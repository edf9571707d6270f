"""How much room a table takes on a printed page, in the widths of digits."""

from collections.abc import Sequence

from hbelief.report.writing import plain
from hbelief.report.writing.document import Grid

MOST_ROWS_ON_A_PAGE = 30
_WIDEST_TEXT, _GAP = 33, 2
_ROOM, _ROOM_IF_SHRUNK = 104, 132


def widths_of(grid: Grid) -> list[tuple[int, bool]]:
    """Of each column, and whether its text must wrap."""
    rows = [grid.headings, *(row for row in grid.rows if len(row) == len(grid.headings))]
    longest = [max(len(plain.text(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return [(min(size, _WIDEST_TEXT), size > _WIDEST_TEXT) for size in longest]


def panels_of(grid: Grid, n_repeated: int = 1) -> list[Grid]:
    """A table that is too wide, as several. Each starts with the columns that name its rows."""
    sizes = [size + _GAP for size, _ in widths_of(grid)]
    room = _ROOM if len(grid.rows) > MOST_ROWS_ON_A_PAGE else _ROOM_IF_SHRUNK
    first, panels = list(range(n_repeated)), list[list[int]]()
    for place in range(n_repeated, len(sizes)):
        # An interval stays beside its estimate.
        together = [place, place + 1] if _is_an_interval(grid, place + 1) else [place]
        if not _is_an_interval(grid, place):
            if not panels or sum(sizes[column] for column in (*panels[-1], *together)) > room:
                panels.append([*first])
            panels[-1] += together
    first_panel, *later = (_with_columns(grid, kept)._replace(note="") for kept in panels)
    renamed = [
        own._replace(id=f"{grid.id}-{number}", title=f"{grid.title}, continued") for number, own in enumerate(later, 2)
    ]
    *earlier, last = first_panel, *renamed
    return [*earlier, last._replace(note=grid.note)]


def _with_columns(grid: Grid, kept: list[int]) -> Grid:
    def picked[Item](items: Sequence[Item]) -> Sequence[Item]:
        return [items[place] for place in kept] if len(items) == len(grid.headings) else items

    head = picked(grid.groups), picked(grid.headings), picked(grid.is_number)
    return Grid(grid.id, grid.title, grid.note, *head, list(map(picked, grid.rows)))


def _is_an_interval(grid: Grid, place: int) -> bool:
    return place < len(grid.headings) and plain.text(grid.headings[place]).startswith("95% C")

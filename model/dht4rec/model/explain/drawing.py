"""Draw an interest tree as SVG: the one picture behind the API, the report and the explorer.

It holds no script and no style sheet, so it passes a strict content security policy. Colours are presentation
attributes, which a page's own CSS can override by class.
"""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from dht4rec.model.events.history import History
from dht4rec.model.events.times import DAY_MS, UNTIMED_BEFORE_MS
from dht4rec.model.explain.lettering import FONT_SIZE, as_markup, shorten, text_width, wrap
from dht4rec.model.explain.tree import InterestTree, Node

# Sizes are in pixels. A column holds one event, and a row one scale.
_COLUMN = 34
_ROW = 46
_EVENT_ROW = 28
_GAP = 3
_MARGIN = 16
_LEFT = 64
"""Room for the names of the scales."""
_DATES = 26
_TITLES = 168
_TITLE_WIDTH = 172
_LINE = 13
_KEY = 48
_LEAST_WIDTH = 440
"""Room for the legend."""
_STRIP_EVENTS = 36
"""A history that reaches past the window is cut into strips, one below the other like lines of text."""

_INK, _MUTED, _RULE, _UNREAD, _TRIAL = "#1c2430", "#5b6675", "#c9d0d9", "#eeece7", "#9a3fb5"
_SHADES = ("#e9f0f6", "#cfe1f0", "#a6c9e6", "#72a9d6", "#2c6cab", "#173f70")
_TRIAL_OUTLINE = f' stroke="{_TRIAL}" stroke-width="2" stroke-dasharray="4 2"'
_FIRST_DARK_SHADE = 4
_LEAST_PRINTED_WEIGHT = 0.03


class _Strip(NamedTuple):
    """The part of the picture that shows the events from `start` up to, but not including, `end`."""

    tree: InterestTree
    start: int
    end: int
    y: int

    def left(self, event: int) -> int:
        return _LEFT + (min(max(event, self.start), self.end) - self.start) * _COLUMN

    def top(self, scale: int) -> int:
        return self.y + _MARGIN + (self.tree.scales - 1 - scale) * _ROW

    def bottom(self, scale: int) -> int:
        return self.top(scale) + (_ROW if scale else _EVENT_ROW) - _GAP

    @property
    def next_y(self) -> int:
        return self.bottom(0) + _TITLES


def draw_tree(tree: InterestTree, user_id: str | None = None, trial: History | None = None) -> str:
    """Return a standalone SVG: the events on a timeline and the tree above them, darker for more weight.

    Each node is a `g.node` with its id in `data-node`. `trial` holds the newest events, if they are not stored.
    """
    # Nobody would scroll to a legend below many strips.
    strips = _strips(tree, _KEY + _MARGIN if tree.unread else 0)
    key_y = _MARGIN if tree.unread else strips[-1].next_y
    width = max(_LEAST_WIDTH, *(strip.left(strip.end) + _MARGIN for strip in strips))
    height = max(strips[-1].next_y, key_y + _KEY)
    first_trial = _first_trial(tree, trial) if trial else tree.length
    heaviest = max((node.weight for node in tree.nodes()), default=0.0)
    whose = "" if user_id is None else f" of user {as_markup(shorten(user_id, 160))}"
    name = f"Interest tree{whose}: {tree.length:,} event{'s' * (tree.length != 1)}, oldest first"
    return "".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="interest-tree" '
            f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            f'font-family="Inter, system-ui, sans-serif" font-size="{FONT_SIZE}" aria-label="{name}">',
            f'<title>{name}</title><rect class="paper" width="{width}" height="{height}" fill="#fff"/>',
            *(part for strip in strips for part in (*_scale_names(strip), *_dates(strip))),
            '<g class="nodes">',
            *(
                part
                for strip in strips
                for root in tree.roots
                for part in _branch(strip, root, root.scale, heaviest, first_trial)
            ),
            "</g>",
            *_key(name, key_y, has_unread=tree.unread > 0, has_trial=first_trial < tree.length),
            "</svg>",
        ]
    )


def _strips(tree: InterestTree, y: int) -> list[_Strip]:
    """Cut between roots, unless that would leave a strip under half full."""
    between_roots = {root.start for root in tree.roots}
    strips: list[_Strip] = []
    start = 0
    while tree.unread and (most := start + _STRIP_EVENTS) < tree.length:
        end = max(between_roots.intersection(range(most - _STRIP_EVENTS // 2, most + 1)), default=most)
        strips.append(_Strip(tree, start, end, y))
        start, y = end, strips[-1].next_y
    return [*strips, _Strip(tree, start, tree.length, y)]


def _first_trial(tree: InterestTree, trial: History) -> int:
    """Not every trial event is in the tree: the model may not know its item, or not read its type."""
    first = tree.length
    for event in reversed(list(trial)):
        leaf = (tree.items[first - 1].item_id, tree.timestamps_ms[first - 1]) if first else None
        first -= leaf == (event.item_id, event.timestamp_ms)
    return first


def _scale_names(strip: _Strip) -> Iterator[str]:
    yield f'<g class="scales" fill="{_MUTED}" text-anchor="end">'
    for scale in range(strip.tree.scales):
        middle = (strip.top(scale) + strip.bottom(scale)) // 2
        yield f'<text x="{_LEFT - 12}" y="{middle + 4}">{f"Scale {scale}" if scale else "Events"}</text>'
    yield "</g>"


def _dates(strip: _Strip) -> Iterator[str]:
    """Draw the timeline, with a tick where the day (UTC) changes and its date where there is room."""
    y, right = strip.bottom(0) + _DATES - 6, strip.left(strip.end)
    yield f'<g class="dates" fill="{_MUTED}" font-size="10">'
    ticks = [f"M{_LEFT} {y}H{right - _GAP}"]
    stamps = strip.tree.timestamps_ms[strip.start : strip.end]
    days = [stamp // DAY_MS if stamp >= UNTIMED_BEFORE_MS else None for stamp in stamps]
    free_from, year = 0.0, None
    for column, day in enumerate(days):
        if column and day == days[column - 1]:
            continue
        x = strip.left(strip.start + column)
        ticks.append(f"M{x} {y}v-13")
        if day is None:
            continue
        date = datetime.fromtimestamp(day * DAY_MS // 1000, UTC)
        name = f"{date.day} {date:%b}" + (f" {date.year}" if date.year != year else "")
        if x >= free_from and x + text_width(name) <= right + _MARGIN:
            yield f'<text x="{x + 3}" y="{y - 4}">{name}</text>'
            free_from, year = x + text_width(name), date.year
    yield f'<path d="{"".join(ticks)}" fill="none" stroke="{_RULE}"/></g>'


def _branch(strip: _Strip, node: Node, top_scale: int, heaviest: float, first_trial: int) -> Iterator[str]:
    """Draw what the strip holds of a node and of all below it. A block that did not merge reaches up to its parent."""
    if node.end <= strip.start or node.start >= strip.end:
        return
    label = strip.tree.label(node)
    # The square root keeps the light nodes apart: a few nodes take most of the attention.
    shade = round((len(_SHADES) - 1) * math.sqrt(node.weight / heaviest)) if heaviest > 0 else 0
    ink = "#fff" if shade >= _FIRST_DARK_SHADE else _INK
    is_unread, is_trial = node.end <= strip.tree.unread, node.start >= first_trial and not node.children
    x, y, bottom = strip.left(node.start), strip.top(top_scale), strip.bottom(node.scale)
    width = strip.left(node.end) - x - _GAP
    centre = x + width / 2
    attention = "not read by the network" if is_unread else f"{node.weight:.1%} of the attention"
    yield (
        f'<g class="node shade-{shade}{" unread" * is_unread}{" tried" * is_trial}" data-node="{node.id}">'
        f"<title>{as_markup(label)}: {attention}{', on trial' * is_trial}</title>"
        f'<rect x="{x}" y="{y}" width="{width}" height="{bottom - y}" rx="4" '
        f'fill="{_UNREAD if is_unread else _SHADES[shade]}"{_TRIAL_OUTLINE * is_trial}/>'
    )
    if node.children:
        lines = wrap(label, width - 6)
        first = (y + bottom - _LINE * (len(lines) - 1)) / 2 + 4
        for row, line in enumerate(lines):
            yield (
                f'<text class="label" x="{centre}" y="{first + row * _LINE}" text-anchor="middle" '
                f'fill="{ink}">{as_markup(line)}</text>'
            )
    else:
        if node.weight >= _LEAST_PRINTED_WEIGHT:
            yield (
                f'<text class="label" x="{centre}" y="{bottom - 9}" text-anchor="middle" font-size="10" '
                f'fill="{ink}">{node.weight:.0%}</text>'
            )
        # The first titles would slant off the left edge.
        title = shorten(label, min(_TITLE_WIDTH, (centre - 6) * math.sqrt(2)))
        yield (
            f'<text class="title" transform="translate({centre + 3} {bottom + _DATES + 6}) rotate(-45)" '
            f'text-anchor="end" fill="{_TRIAL if is_trial else _INK}">{as_markup(title)}</text>'
        )
    yield "</g>"
    for child in node.children:
        yield from _branch(strip, child, node.scale - 1, heaviest, first_trial)


def _key(name: str, y: int, *, has_unread: bool, has_trial: bool) -> Iterator[str]:
    """Draw the picture's name and its legend."""
    entries: list[tuple[str, tuple[str, ...], str]] = [("Less to more attention", _SHADES, "")]
    entries += [("Not read by the network", (_UNREAD,), "")] * has_unread
    entries += [("On trial, not stored", ("none",), _TRIAL_OUTLINE)] * has_trial
    yield f'<g class="key" fill="{_MUTED}">'
    yield f'<text x="{_MARGIN}" y="{y + 12}" font-weight="600">{name}</text>'
    x = _MARGIN
    for meaning, fills, outline in entries:
        for fill in fills:
            yield f'<rect x="{x}" y="{y + 22}" width="14" height="11" rx="2" fill="{fill}"{outline}/>'
            x += 16
        yield f'<text x="{x + 4}" y="{y + 32}">{meaning}</text>'
        x += round(text_width(meaning)) + 24
    yield "</g>"

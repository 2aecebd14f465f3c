"""The comparison as SVG: a panel of bars for each log, each on a scale of its own."""

from collections.abc import Collection, Iterator

from benchmarks.peers.contest import Score

LABELS, PANEL, LONGEST_BAR, TOP, ROW = 150, 150, 100, 40, 26
OURS, PEER, OTHER, INK = "#2f6fde", "#e8923a", "#a3abb8", "#1f2430"


def draw(scores_by_log: dict[str, dict[str, Score]], peers: Collection[str]) -> str:
    models = list(next(iter(scores_by_log.values())))
    width, bottom = LABELS + PANEL * len(scores_by_log), TOP + ROW * len(models)
    colours = [PEER if model in peers else OTHER if "baseline" in model else OURS for model in models]
    shapes = [_text(LABELS - 10, TOP + ROW * row, model, "end") for row, model in enumerate(models)]
    for column, (log, scores) in enumerate(scores_by_log.items()):
        shapes += _panel(LABELS + PANEL * column, log, list(scores.values()), colours)
    shapes.append(
        _text(LABELS, bottom, "NDCG@10 on the test, with 95% intervals. Each log has its own scale.")
    )
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 20}" '
        f'viewBox="0 0 {width} {bottom + 20}" font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        *shapes,
        "</svg>\n",
    ])  # fmt: skip


def _panel(left: int, log: str, scores: list[Score], colours: list[str]) -> Iterator[str]:
    scale = LONGEST_BAR / max(score.high for score in scores)
    yield f'<g font-weight="bold">{_text(left, TOP - ROW, log)}</g>'
    for row, (score, colour) in enumerate(zip(scores, colours, strict=True)):
        middle, (length, low, high) = TOP + ROW * row, (round(value * scale, 1) for value in score)
        yield f'<rect x="{left}" y="{middle - 9}" width="{length}" height="18" fill="{colour}"/>'
        yield f'<path d="M{left + low} {middle}H{left + high}" stroke="{INK}" stroke-width="1.5"/>'
        yield _text(left + high + 4, middle, f"{score.ndcg:.3f}")


def _text(x: float, middle: int, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{middle + 4}" text-anchor="{anchor}">{text}</text>'

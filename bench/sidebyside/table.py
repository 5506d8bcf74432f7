"""The results as a table for the terminal."""

from collections.abc import Sequence

from .results import Line

_HEADER = ["row", "peer", "measure", "ours (min-max)", "peer (min-max)", "ratio", "target", "met", "note"]


def _spread(line: Line, side: str) -> str:
    median, lowest, highest = (f"{float(line[f'{side}_{name}']):,.10g}" for name in ("median", "min", "max"))
    return f"{median} ({lowest}-{highest})"


def _cells(line: Line) -> list[str]:
    subject = [line["row"], line["peer"], line["measure"]]
    verdict = [line["ratio"], line["target"], line["met"], line["note"]]
    return [*subject, _spread(line, "ours"), _spread(line, "peer"), *verdict]


def render(lines: Sequence[Line]) -> str:
    rows = [_HEADER, *map(_cells, lines)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    text = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*text, "", "Figures are medians. A ratio above 1 means that kafkatable is better."])

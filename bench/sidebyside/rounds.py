"""Runs the contenders of a comparison in turns."""

import logging
import os

from .model import Comparison, Sample

log = logging.getLogger(__name__)


def interleave(row: str, comparison: Comparison, rounds: int) -> dict[str, list[Sample]]:
    """Returns each contender's samples by its name. The order flips each round, so that drift favours nobody."""
    contenders = [comparison.ours, *(peer.contender for peer in comparison.peers)]
    samples: dict[str, list[Sample]] = {contender.name: [] for contender in contenders}
    for number in range(1, rounds + 1):
        for contender in contenders:
            os.sync()  # No run pays for writing back the files of the one before.
            sample = contender.run()
            samples[contender.name].append(sample)
            figures = " ".join(f"{measure}={value:,.0f}" for measure, value in sample.figures.items())
            log.info("%s %d/%d %s: %s %s", row, number, rounds, contender.name, figures, sample.note)
        contenders.reverse()
    return samples

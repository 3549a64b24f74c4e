"""How a long job reports to whoever started it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

Event = dict[str, Any]


def _log_notes(event: Event) -> None:
    if "note" in event:
        logging.getLogger("deep_gnnwr").warning(event["note"])


@dataclass(frozen=True)
class Progress:
    """Sends events with one of the keys `fraction`, `stage`, `note` or `loss`."""

    send: Callable[[Event], None] = _log_notes
    start: float = 0.0
    end: float = 1.0

    def done(self, fraction: float) -> None:
        self.send({"fraction": self._overall(fraction)})

    def part(self, start: float, end: float, stage: str = "") -> Progress:
        if stage:
            self.send({"stage": stage})
        return replace(self, start=self._overall(start), end=self._overall(end))

    def split(self, count: int) -> list[Progress]:
        return [self.part(each / count, (each + 1) / count) for each in range(count)]

    def note(self, text: str) -> None:
        self.send({"note": text})

    def loss(self, step: int, training: float, validation: float) -> None:
        self.send({"loss": [step, training, validation]})

    def recording(self, notes: list[str]) -> Progress:
        """Also adds each note to the list."""

        def send(event: Event) -> None:
            if "note" in event:
                notes.append(event["note"])
            self.send(event)

        return replace(self, send=send)

    def fractions_only(self) -> Progress:
        """For inner fits, whose notes and stages would repeat the outer job's."""
        return replace(self, send=lambda event: self.send(event) if "fraction" in event else None)

    def _overall(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Progress(lambda event: None)

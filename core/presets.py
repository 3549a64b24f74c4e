"""How much work each preset does."""

from __future__ import annotations

from dataclasses import dataclass

from .settings import Settings


@dataclass(frozen=True)
class Effort:
    network: float = 2.6  # the network's steps, over the root of the number of rows
    batch: int = 256
    networks: int = 1
    trees: int = 150
    kernel_steps: int = 40
    kernel_budget: int = 500_000  # kernel values computed at each step
    kriging_rows: int = 8000  # with more, kriging on covariates only stands by
    pilot_steps: int = 20

    def network_steps(self, settings: Settings, rows: int, runs: int) -> int:
        """Several runs share the work, as their parameters are averaged."""
        shared = min(rows, max(rows / runs, 3000))
        return settings.steps or max(8, round(self.network * min(shared**0.5, 1000)))


EFFORTS = {
    "balanced": Effort(),
    "fast": Effort(
        0.33, 160, trees=0, kernel_steps=15, kernel_budget=80_000, kriging_rows=2500, pilot_steps=8
    ),
    "thorough": Effort(
        4.0, networks=3, trees=400, kernel_steps=80, kernel_budget=1_000_000, kriging_rows=100_000
    ),
    "gwr": Effort(),
    "kriging": Effort(trees=0, kernel_steps=60, kernel_budget=300_000),
}

"""A contest's results as a Markdown table, as JSON and as a chart."""

import json
import math
import platform
import re
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench import runtimes
from bench.timing import Timing

NAME_WIDTH, CELL_WIDTH = 24, 14


def processor() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def table_line(name: str, cells: Sequence[str]) -> str:
    return f"| {name:<{NAME_WIDTH}} |" + "".join(f" {cell:>{CELL_WIDTH}} |" for cell in cells)


def table_head(name: str, columns: Sequence[str]) -> str:
    rule = table_line("-" * NAME_WIDTH, ["-" * (CELL_WIDTH - 1) + ":"] * len(columns))
    return f"\n{table_line(name, columns)}\n{rule}"


def figure(value: float, unit: str = "") -> str:
    """Three significant digits, with no exponent; a dash for NaN."""
    if math.isnan(value):
        return "-"
    return f"{value:.{max(0, 2 - math.floor(math.log10(value or 1)))}f}{unit}"


def _threads(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


@dataclass
class Row:
    name: str
    threads: int
    timings: dict[str, Timing] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


@dataclass
class Results:
    contenders: list[str]  # graft, then its peers
    statistic: str = "median_ms"
    rows: list[Row] = field(default_factory=list)

    def time(self, row: Row, name: str) -> float:
        return getattr(row.timings.get(name), self.statistic, math.nan)

    def speedup(self, row: Row) -> float:
        """The faster peer's time over graft's; NaN if either is missing."""
        graft, *peers = self.contenders
        times = (self.time(row, name) for name in peers if name in row.timings)
        return min(times, default=math.nan) / self.time(row, graft)

    def mean_speedup(self, threads: int) -> float:
        speedups = (self.speedup(row) for row in self.rows if row.threads == threads)
        return statistics.geometric_mean([s for s in speedups if not math.isnan(s)] or [math.nan])

    def versions(self) -> dict[str, str]:
        return {name: runtimes.version(name).split("-")[0] for name in self.contenders}

    def heading(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions().items())
        return f"{processor()}; {versions}; {self.statistic.removesuffix('_ms')} times in ms"

    def table_head(self, threads: int) -> str:
        return table_head(_threads(threads), [*self.contenders, "speed-up"])

    def table_row(self, row: Row) -> str:
        times = [figure(self.time(row, name)) for name in self.contenders]
        return table_line(row.name, [*times, figure(self.speedup(row), "x")])

    def table_foot(self, threads: int) -> str:
        blanks = [""] * len(self.contenders)
        return table_line("geometric mean", [*blanks, figure(self.mean_speedup(threads), "x")])

    def write_json(self, path: Path) -> None:
        rows = [asdict(row) for row in self.rows]
        results = {"processor": processor(), "versions": self.versions(), "rows": rows}
        path.write_text(json.dumps(results, indent=1) + "\n")

    def draw(self, path: Path) -> None:
        """A panel for each number of threads, with each runtime's speed over the faster peer's."""
        import matplotlib
        from matplotlib.figure import Figure

        counts = sorted({row.threads for row in self.rows})
        size = (1.5 + 4 * len(counts), 1.2 + 0.5 * len(self.rows) / len(counts))
        chart = Figure(size, layout="constrained")
        panels = chart.subplots(1, len(counts), sharex=True, sharey=True, squeeze=False)[0]
        height = 0.8 / len(self.contenders)
        for panel, threads in zip(panels, counts, strict=True):
            rows = [row for row in self.rows if row.threads == threads]
            best = [self.speedup(row) * self.time(row, self.contenders[0]) for row in rows]
            for place, name in enumerate(self.contenders):
                speeds = [b / self.time(row, name) for b, row in zip(best, rows, strict=True)]
                positions = [i - 0.4 + (place + 0.5) * height for i in range(len(rows))]
                color = str(0.8 - 0.6 / (place + 1)) if place else "#1a7f37"
                bars = panel.barh(positions, speeds, height, label=name, color=color)
                if place == 0:
                    panel.bar_label(bars, fmt="%.2fx", padding=2, fontsize=8)
            panel.set_yticks(range(len(rows)), [row.name for row in rows])
            panel.set(title=_threads(threads), xlabel="speed, with the faster peer at 1")
            panel.margins(x=0.12)
            panel.spines[["top", "right"]].set_visible(False)
        panels[0].invert_yaxis()
        handles, labels = panels[0].get_legend_handles_labels()
        chart.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "graft"}):
            chart.savefig(path, metadata={"Date": None, "Creator": None})

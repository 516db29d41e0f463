"""Measure the speed, print it, and rewrite the tables of docs/performance.md. Keep the machine otherwise idle."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import (
    addresses,
    batches,
    cohorts,
    country,
    formats,
    measuring,
    page,
    releases,
    resilience,
    serving,
    tiles,
)
from benchmarks.bench import Bench
from training.arguments import parser_for
from training.manual import FIGURES_DIR, ROOT, load_figures, rewrite_block, rounded, save_figures
from training.validation.study import Study

_BENCHMARKS = {
    measure.__name__: measure
    for measure in (
        *(batches.starts, batches.engines, batches.stages, batches.workers, batches.city, batches.scattered),
        *(serving.queries, serving.cohort, measuring.logs, addresses.addresses),
        *(batches.terrain, batches.rail, cohorts.history, tiles.tiles, formats.formats),
        *(country.tenth, country.country, country.country_on_dask, releases.releases),
        *(resilience.crowd, resilience.chaos),
    )
}

parser = parser_for("benchmarks", __doc__)
parser.add_argument("--only", nargs="*", choices=_BENCHMARKS, default=_BENCHMARKS, help="keep the rest as stored")
arguments = parser.parse_args()
figures = load_figures("performance") if (FIGURES_DIR / "performance.json").exists() else {}
for name in arguments.only:
    with TemporaryDirectory() as scratch:
        figures[name] = rounded(_BENCHMARKS[name](Bench(Study(arguments.data, arguments.work), Path(scratch))), 4)
    save_figures("performance", figures)
for block in (page.speeds, page.countries, page.releases, page.profile):
    rewrite_block(ROOT / "docs" / "performance.md", block.__name__, paragraphs := block(figures))
    print(*paragraphs, sep="\n\n", end="\n\n")
rewrite_block(ROOT / "README.md", "speed", page.headline(figures))

"""From the stored figures to the tables of docs/performance.md."""

from collections.abc import Iterator
from typing import Any

from benchmarks.cohorts import PEOPLE, STAYS
from benchmarks.country import HOMES_A_CELL
from benchmarks.formats import ROWS
from benchmarks.resilience import DESERTERS
from benchmarks.serving import CLIENTS, LOAD_S
from training.manual import percent, table

ORIGINAL_CPU_S = 62.0


def _rows(figures: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if city := figures.get("city"):
        work = f"Every building of Aachen ({city['rows']:,}; {city['ok']:,} `ok`), from file to file, warm cache"
        yield work, f"{city['ok'] / city['seconds']:.0f} a second, {city['peak_gb']:.2f} GB"
    if engines := figures.get("engines"):
        ours_s, physics_s = engines["surrogate_s"], engines["physics_s"]
        measured = f"{physics_s / ours_s:.0f} times: {1000 * ours_s:.1f} ms against {physics_s:.1f} s"
        yield (
            f"Surrogate against physics, processor time a home, {engines['homes']} central homes",
            measured,
        )
        yield (
            f"The same against Equal-Life's {ORIGINAL_CPU_S:.0f} s",
            f"{round(ORIGINAL_CPU_S / ours_s, -2):,.0f} times",
        )
    if workers := figures.get("workers"):
        yield f"Two workers against one, {workers['homes']:,} homes", f"{workers['ratio']:.2f} times"
    if starts := figures.get("starts"):
        yield "Aachen from .osm.pbf to the first answer, empty cache", f"{starts['cold_s']:.1f} s"
        yield "`quietside --help`", f"{starts['help_s']:.2f} s"
    if queries := figures.get("queries"):
        yield "Server start to first answer, after the first run", f"{queries['start_s']:.1f} s"
        yield "GET /v1/exposure, different homes, 95th percentile", f"{queries['p95_ms']:.0f} ms"
        yield "The same in a cell whose scene is not yet built", f"{queries['p95_new_cell_ms'] / 1000:.1f} s"
        yield "The same, warm, while a job runs", f"{queries['p95_with_job_ms']:.0f} ms"
        first_gb, *_, last_gb = queries["memory_gb"]
        measured = f"{queries['errors']} errors in {queries['requests']:,}; {first_gb:.2f} to {last_gb:.2f} GB"
        yield f"{CLIENTS} clients for {LOAD_S} s", measured
    if crowd := figures.get("crowd"):
        work = (
            f"The 95th percentile beside a job, a stalled download and {DESERTERS} clients that abandon heavy requests"
        )
        yield work, f"{crowd['crowded_ms']:.0f} ms, or {crowd['crowded_ms'] / crowd['alone_ms']:.1f} times that alone"
    if chaos := figures.get("chaos"):
        faults = ", ".join(f"{kind} {count}" for kind, count in sorted(chaos["faults"].items()))
        yield f"Jobs that end with the same rows under faults ({faults})", f"{chaos['same']} of {chaos['jobs']}"
    if hills := figures.get("terrain"):
        for unit, label in (("home", "A home"), ("cell", "Building a cell")):
            ratios = ", ".join(f"{one[unit]:.2f}" for one in hills.values())
            yield f"{label} with terrain against without, in Monaco, Porto and Lauf", f"{ratios} times"
    if rail := figures.get("rail"):
        ratios = ", ".join(f"{one:.2f}" for one in rail.values())
        yield "A home with tracks in range against without, in Aachen, Geneva and Lauf", f"{ratios} times"
    if lives := figures.get("history"):
        (seconds, peak_gb), report = lives["history"].values(), lives["report"]
        work = f"`history`: {PEOPLE:,} people with {STAYS} stays, against `estimate` of their {lives['homes']:,} homes"
        yield work, f"{seconds / lives['alone_s']:.2f} times: {seconds:.0f} s, {peak_gb:.2f} GB"
        yield "Its report", f"{report['seconds']:.0f} s, {report['peak_gb']:.2f} GB"
    if formats := figures.get("formats"):
        measured = ", ".join(f"{suffix} {seconds:.0f} s" for suffix, seconds in formats.items())
        yield f"{ROWS:,} rows of a few homes, from file to file", measured
    if tiles := figures.get("tiles"):
        yield "A cached vector tile, 95th percentile", f"{tiles['cached_ms']:.0f} ms"
        measured = f"{tiles['first_s']:.1f} s; the next view {tiles['next_s']:.1f} s"
        yield "The page's opening view of Aachen's old town, with no tile or scene cached", measured
        megabytes, seconds, peak_gb = (tiles["archive"][name] for name in ("megabytes", "seconds", "peak_gb"))
        yield f"All of Aachen as PMTiles, {megabytes:.0f} MB", f"{seconds / 60:.1f} min, {peak_gb:.2f} GB"
    if found := figures.get("addresses"):
        measured = (
            f"{found['per_second']:,.0f} a second: {percent(found['share_of_a_home'])} of the time that a home takes"
        )
        yield f"Matching {found['addresses']:,} retyped addresses of Aachen and Dublin, one core", measured
    if far := figures.get("scattered"):
        for name, label in (("cold", "scenes not yet built"), ("warm", "scenes on disk")):
            seconds, peak_gb = far[name].values()
            measured = f"{seconds:.0f} s, or {seconds / far['cells']:.2f} s a cell; {peak_gb:.2f} GB"
            yield f"{far['homes']:,} homes in {far['cells']} cells of 19 extracts, {label}", measured
    if logs := figures.get("logs"):
        week, audio = (f"{run['seconds']:.0f} s, {run['peak_gb']:.2f} GB" for run in (logs["week"], logs["audio"]))
        yield f"`measure indicators`: a week of 36 bands at 125 ms, {logs['gigabytes']:.1f} GB of CSV", week
        yield "The same for an hour of audio at 48 kHz", audio
    if job := figures.get("cohort"):
        measured = f"{job['seconds'] / 60:.1f} min, {job['peak_gb']:.2f} GB"
        yield f"A job of {job['rows']:,} rows in 7 places, its server killed half way", measured
        yield (
            "Its time against that of a tenth of its rows",
            f"{job['seconds'] / job['tenth_s']:.1f} times",
        )
        yield "Its rows that equal a single GET, in a sample", f"{job['equal']} of {job['checked']}"


def speeds(figures: dict[str, Any]) -> list[str]:
    return [table("", ["Work", "Measured"], _rows(figures))]


def countries(figures: dict[str, Any]) -> list[str]:
    def row(label: str, run: dict[str, Any]) -> list[str]:
        sizes = f"{run['gigabytes']:.2f} GB, {run['stored_gb']:.2f} GB"
        homes = f"{run['homes']:,} ({run['ok']:,}) in {run['homes'] // HOMES_A_CELL:,}"
        steps = (f"{one['seconds'] / 60:.1f} min, {one['peak_gb']:.1f} GB" for one in (run["import"], run["estimate"]))
        return [label, sizes, homes, *steps]

    labels = {"country": "The country", "tenth": "A tenth", "country_on_dask": "The country, on two Dask workers"}
    header = ["", "Extract, and imported", "Homes (`ok`) in cells", "`osm add`", "`estimate`"]
    paragraphs = [table("", header, (row(label, figures[name]) for name, label in labels.items() if name in figures))]
    if on_dask := figures.get("country_on_dask"):
        paragraphs.append(f"Cells built twice under Dask, by the files that appear in the cache: {on_dask['twice']}.")
    return paragraphs


def releases(figures: dict[str, Any]) -> list[str]:
    if not (both := figures.get("releases")):
        return []
    labels = {
        "import_s": "Import, without start-up, s",
        "map_mb": "The imported map, MB",
        "cell_s": "The first home in a cell, s",
        "scene_mb": "The largest scene, MB",
        "home_ms": "A warm home, ms",
        "first_answer_s": "The first answer after an install, s by the clock",
    }
    pairs = ((label, both["released"][name], both["now"][name], both["whole"][name]) for name, label in labels.items())
    rows = ([label, f"{old:.3g}", f"{new:.3g}", f"{old / new:.2f}", f"{whole:.3g}"] for label, old, new, whole in pairs)
    return [table("", ["Aachen, by processor time", "0.2.0", "Now", "Ratio", "Now, with tracks and earthworks"], rows)]


def headline(figures: dict[str, Any]) -> list[str]:
    rate, p95_ms = figures["city"]["ok"] / figures["city"]["seconds"], figures["queries"]["p95_ms"]
    return [
        f"On two cores it answers [{rate:.0f} homes a second](docs/performance.md), and 95 % of single homes within"
        f" {p95_ms:.0f} ms, once the map around is cached."
    ]


def profile(figures: dict[str, Any]) -> list[str]:
    if not (stages := figures.get("stages")):
        return []
    total_ms = sum(stages.values())
    rows = ([stage, f"{spent_ms:.2f}", percent(spent_ms / total_ms)] for stage, spent_ms in stages.items())
    floor = f"A home takes {total_ms / stages['Evaluating the trees']:.1f} times as long as its trees alone."
    return [table("", ["Stage", "ms a home", "Share"], rows), floor]

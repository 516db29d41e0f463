"""Put measured figures into the manual, between markers that name them."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
FIGURES_DIR = ROOT / "docs" / "figures"

_END = "<!-- /figures -->"


def table(caption: str, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    header = list(header)
    lines = [[f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    body = "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])
    return f"{caption}\n\n{body}".lstrip()


def percent(share: float) -> str:
    return f"{100 * share:.0f} %"


def rewrite_block(page: Path, name: str, paragraphs: Iterable[str]) -> None:
    start = f"<!-- figures:{name} -->"
    before, rest = page.read_text(encoding="utf-8").split(start)
    page.write_text("\n\n".join([before + start, *paragraphs, _END + rest.split(_END, 1)[1]]), encoding="utf-8")


def rounded(figures: Any, decimals: int = 3) -> Any:
    return json.loads(json.dumps(figures, default=float), parse_float=lambda text: round(float(text), decimals))


def save_figures(name: str, figures: Any) -> None:
    (FIGURES_DIR / f"{name}.json").write_text(json.dumps(figures, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def load_figures(name: str) -> Any:
    return json.loads((FIGURES_DIR / f"{name}.json").read_text(encoding="utf-8"))

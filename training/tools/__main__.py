"""Check the optional tools, and rewrite the figures of their pages."""

from pathlib import Path
from tempfile import TemporaryDirectory

from training.arguments import parser_for
from training.manual import FIGURES_DIR, load_figures, rounded, save_figures
from training.tools import measuring, studies
from training.tools.pages import rewrite_pages

_CHECKS = {
    check.__name__.removeprefix("check_"): check
    for check in (
        *(measuring.check_xl2, measuring.check_cluster, measuring.check_insulation),
        *(measuring.check_pattern, measuring.check_sounds),
        *(studies.check_parks, studies.check_planted, studies.check_correlations),
    )
}

parser = parser_for("training.tools", __doc__)
parser.add_argument("--only", nargs="*", choices=_CHECKS, default=_CHECKS, help="keep the stored figures of the rest")
arguments = parser.parse_args()
figures = load_figures("tools") if (FIGURES_DIR / "tools.json").exists() else {}
for name in arguments.only:
    with TemporaryDirectory() as scratch:
        figures[name] = rounded(_CHECKS[name](arguments.data / "measurements", Path(scratch)), 4)
    save_figures("tools", figures)
rewrite_pages()

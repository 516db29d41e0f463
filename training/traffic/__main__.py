"""Fit the traffic model, and rewrite models/traffic.json and the results under docs/."""

from argparse import ArgumentParser
from pathlib import Path

from training.traffic.run import run

parser = ArgumentParser(prog="python -m training.traffic", description=__doc__)
parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the reference data")
parser.add_argument("--work", type=Path, default=Path("build/training"), help="where maps and features are cached")
arguments = parser.parse_args()
run(arguments.data, arguments.work)

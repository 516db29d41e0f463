"""The arguments that every long command takes."""

from argparse import ArgumentParser
from pathlib import Path


def parser_for(module: str, description: str | None) -> ArgumentParser:
    parser = ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of reference data")
    parser.add_argument("--work", type=Path, default=Path("build/training"), help="where finished steps are kept")
    return parser

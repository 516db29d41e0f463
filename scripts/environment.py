"""Make the environment that the other scripts run in, or update it if pyproject.toml has changed."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = Path(os.environ.get("QUIETSIDE_VENV") or ROOT / ".venv")
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def prepare(extra: str) -> None:
    if not PYTHON.exists():
        subprocess.run([os.environ.get("PYTHON") or sys.executable, "-m", "venv", VENV], check=True)
    wanted, installed = (ROOT / "pyproject.toml").read_bytes(), VENV / f"installed-{extra}"
    if not installed.exists() or installed.read_bytes() != wanted:
        print(f"Installing Quietside into {VENV}", file=sys.stderr)
        pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.run([*pip, "--editable", f"{ROOT}[{extra}]"]).returncode:
            sys.exit("The installation failed.")
        installed.write_bytes(wanted)


def hand_over(*command: str | Path) -> None:
    """To a command that also gets this script's arguments. Windows has no way to replace a process."""
    if os.name == "nt":
        sys.exit(subprocess.run([*command, *sys.argv[1:]]).returncode)
    os.execv(command[0], [*command, *sys.argv[1:]])


if __name__ == "__main__":
    prepare(sys.argv[1])

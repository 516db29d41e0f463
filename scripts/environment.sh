# Sourced by the other scripts. `prepare EXTRAS` makes the environment, or updates it if pyproject.toml has changed.
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${QUIETSIDE_VENV:-$root/.venv}

prepare() {
    [ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
    if ! cmp -s "$root/pyproject.toml" "$venv/installed$1"; then
        echo "Installing Quietside into $venv" >&2
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root$1"
        cp "$root/pyproject.toml" "$venv/installed$1"
    fi
}

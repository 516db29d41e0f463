import os
import subprocess
import sys

import pytest

import quietside
from quietside.surrogate.features import summarise
from quietside.surrogate.hour_features import hour_features
from quietside.surrogate.rehearsal import rehearse
from quietside.surrogate.sparse_tracing import is_in_plain_view, path_energy
from quietside.surrogate.vehicles import count_vehicles


@pytest.mark.parametrize("named", [True, False])
def test_compiled_code_goes_where_it_is_told_and_needs_no_home(tmp_path, named):
    (tmp_path / "file").touch()
    (tmp_path / "kernel.py").write_text(
        "from quietside.support.compiled import compiled\n@compiled\ndef one(): return 1"
    )
    settings = {name: str(tmp_path / "file") for name in ("HOME", "XDG_CACHE_HOME", "QUIETSIDE_DATA_DIR")}
    settings["NUMBA_CACHE_DIR"] = str(tmp_path / "numba") * named
    subprocess.run(
        [sys.executable, "-c", "import kernel; kernel.one()"], cwd=tmp_path, env=os.environ | settings, check=True
    )
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nbi")] == ["numba"] * named


def test_of_two_processes_one_compiles_and_the_other_loads(tmp_path):
    (tmp_path / "kernel.py").write_text(
        "import numpy as np\nfrom quietside.support.compiled import awaits_caching, compiled\n"
        "@compiled\ndef total(): return np.ones(3).sum()"
    )
    program = (
        "from kernel import *; print(awaits_caching(total), flush=True); input();"
        "print(total(), len(total.stats.cache_misses), awaits_caching(total))"
    )
    settings = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True, "bufsize": 1}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    both = [subprocess.Popen([sys.executable, "-c", program], **settings, **pipes) for _ in range(2)]
    assert [one.stdout.readline() for one in both] == ["True\n"] * 2
    for one in both:
        one.stdin.write("\n")
    assert sorted(one.communicate()[0] for one in both) == ["3.0 0 False\n", "3.0 1 False\n"]


def test_the_rehearsal_compiles_what_a_real_home_needs(kotka, kotka_homes):
    kernels = (summarise, is_in_plain_view, path_energy, count_vehicles, hour_features)
    quietside.estimate(kotka_homes[:1], osm=kotka)
    needed = [kernel.signatures for kernel in kernels]
    rehearse()
    assert all(needed) and [kernel.signatures for kernel in kernels] == needed

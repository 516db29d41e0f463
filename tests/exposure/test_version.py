import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

import quietside
from quietside.support.installation import MODELS_DIR
from training.golden import PATH, differences, golden_results

LABELS = """
from quietside.scene.cache import scene_version
from quietside.exposure.provenance import model_version
print(model_version("physics"), scene_version())
"""


def test_a_model_version_always_gives_the_same_results():
    changed = differences(golden_results(), pd.read_csv(PATH))
    assert changed == [], "If this is meant, raise METHOD_VERSION and run `python -m training.golden`."


def test_a_tenth_of_a_decibel_counts_as_a_change():
    recorded = pd.read_csv(PATH)
    assert differences(recorded.assign(lden_least=recorded.lden_least + 0.1), recorded) == ["lden_least"]


def test_the_version_follows_tables_and_models_and_not_comments(tmp_path):
    package = shutil.copytree(Path(quietside.__file__).parent, tmp_path / "quietside")
    shutil.copytree(MODELS_DIR, package / "models", dirs_exist_ok=True)

    def labels_after(name, change):
        (package / name).write_bytes(change((package / name).read_bytes()))
        return subprocess.check_output([sys.executable, "-c", LABELS], cwd=tmp_path, text=True).split()

    commented = labels_after("support/progress.py", lambda text: text + b"# A new comment.\n")
    louder = labels_after("acoustics/tables/F1_emission_2021.csv", lambda text: text.replace(b",83.1,", b",93.1,"))
    refitted = labels_after("models/traffic.json", lambda text: text + b"\n")
    assert commented[0] == pd.read_csv(PATH).model_version.iloc[-1]
    assert commented[0] != louder[0] != refitted[0] and commented[1] != louder[1] != refitted[1]

"""Train the trees for trains and trams, and write them to models/. Traced points are kept, so it resumes."""

import json
from collections.abc import Iterator
from itertools import islice

import numpy as np

from quietside.acoustics.paths import Receiver
from quietside.acoustics.tracing import position_seed
from quietside.exposure.facades import facade_candidates
from quietside.exposure.options import Conditions
from quietside.exposure.rail_engines import RailPhysics, SparseTracks
from quietside.exposure.receivers import floor_height_m
from quietside.scene.scene import Scene
from quietside.support.arrays import Floats
from quietside.support.installation import MODELS_DIR
from quietside.surrogate.features import POINT_FEATURES
from quietside.surrogate.rail_tracing import FINE, ROUGH
from quietside.surrogate.trees import FORMAT_VERSION, RAIL_MANIFEST, predict_with
from training.arguments import parser_for
from training.boosting import Examples, fit
from training.cities import load_cities
from training.publish import write_trees
from training.sampling import TRAINING_SAMPLING, Batch, dwellings_in, plan_batches, varied_scene
from training.surrogate import FOLDS, audible_db, city_folds, level_error
from training.workspace import cached, fingerprint, in_parallel, random_for

_TRACES = ROUGH, FINE
_PHYSICS = RailPhysics(
    TRAINING_SAMPLING._replace(point_range_m=300.0, sources_per_distance=8.0), TRAINING_SAMPLING, position_seed
)


def _receivers(scene: Scene, batch: Batch, random: np.random.Generator) -> Iterator[Receiver]:
    """Façade points, more often near a track. Half are those that the service would choose."""
    buildings, points = dwellings_in(scene, batch.city)
    chance, tracks = np.nan_to_num(1 / (100 + scene.rail_and_airport_m(points)[:, 0])), SparseTracks()
    for home in random.choice(len(points), 2 * batch.points, p=chance / chance.sum()) if chance.any() else ():
        floors = max(1, int(scene.buildings.height_m[buildings[home]] // 3))
        wanted_m = floor_height_m(int(random.integers(floors))) if random.random() < 0.25 else np.nan
        if walls := facade_candidates(scene, buildings[[home]], points[[home]], np.array([wanted_m]))[0].receivers:
            yield (
                walls[random.integers(len(walls))]
                if random.random() < 0.5
                else tracks.likeliest(scene, walls, Conditions())[0]
            )


def _rows(batch: Batch) -> Floats:
    """[trace, point, column]: the features, and then what the trees must add to the level and to the map's."""
    random, folder = random_for("rail", batch.name), batch.city.work_dir / "rail" / batch.name
    scene = varied_scene(batch, random)
    if not (receivers := list(islice(_receivers(scene, batch, random), batch.points))):
        return np.zeros((len(_TRACES), 0, len(POINT_FEATURES) + 2))

    def energies(points: list[Receiver]) -> Floats:
        sounds = (_PHYSICS.sounds(scene, [point], Conditions())[0] for point in points)
        return np.array([(one.energy, one.map_energy()) for one in sounds])

    true = cached(folder, fingerprint(receivers, energies(receivers[:1])), lambda: energies(receivers))
    tracks, true_db, rows = SparseTracks(), audible_db(true[:, :, None]), []
    for summaries in (tracks.summaries(scene, receivers, how) for how in _TRACES):
        traced = np.array([(one.energy.sum(axis=0), one.map_energy) for one in summaries])
        rows.append(np.hstack([[one.features for one in summaries], true_db - audible_db(traced[:, :, None])]))
    return np.array(rows)


parser = parser_for("training.rail", __doc__)
parser.add_argument("--points", type=int, default=8000, help="how many points to draw, of which some hear no track")
arguments = parser.parse_args()
batches = [
    one
    for one in plan_batches(load_cities(arguments.data, arguments.work, "train"), arguments.points, 0)
    if not one.lone and not (one.thinned and one.hilly)
]
parts = in_parallel("Tracing from the tracks", _rows, batches)
fold = np.repeat(list(map(city_folds(batches).get, batches)), [part.shape[1] for part in parts])
boosters, errors_db = {}, {}
for how, rows in zip(_TRACES, np.concatenate(parts, axis=1), strict=True):
    features, (level_db, map_db) = rows[:, :-2], rows[:, -2:].T
    errors_db[how.level] = -level_db
    for held_out in (fold == index for index in range(FOLDS)):
        booster = fit(how.level, Examples(features[~held_out], level_db[~held_out]))
        errors_db[how.level][held_out] += predict_with(booster, how.level, features[held_out])
    for target, truth in ((how.level, level_db), (how.map_level, map_db)):
        boosters[target] = fit(target, Examples(features, truth))
manifest = {
    "format_version": FORMAT_VERSION,
    "points": len(fold),
    "level_error": level_error(features, errors_db),
    "trees": write_trees(boosters, MODELS_DIR),
    "features": {"point": POINT_FEATURES},
}
(MODELS_DIR / RAIL_MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")

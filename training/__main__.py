"""Train the surrogate and write it to models/. Finished steps are kept, so the same command resumes."""

from pathlib import Path

from quietside.support.installation import MODELS_DIR
from quietside.surrogate.trees import Trees
from training.arguments import parser_for
from training.choice import fit_choice_factor
from training.cities import load_cities
from training.publish import write_models
from training.sampling import plan_batches
from training.surrogate import train

parser = parser_for("training", __doc__)
parser.add_argument("--points", type=int, default=18_000, help="how many points to trace in unthinned scenes")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--models", type=Path, default=MODELS_DIR, help="where to write")
arguments = parser.parse_args()
cities = load_cities(arguments.data, arguments.work, "train")
batches = list(plan_batches(cities, arguments.points, arguments.seed))
trained = train(batches)
write_models(trained, draft := arguments.work / "draft", arguments.seed, choice_factor=0.0)
write_models(trained, arguments.models, arguments.seed, fit_choice_factor(batches, Trees(draft)))

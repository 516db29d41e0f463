"""Fit the traffic model, and rewrite models/traffic.json and the results under docs/."""

from training.arguments import parser_for
from training.traffic.run import run

arguments = parser_for("training.traffic", __doc__).parse_args()
run(arguments.data, arguments.work)

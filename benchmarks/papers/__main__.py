"""python -m benchmarks.papers DATA [--only NAME] [--images FOLDER]: prints the tables of docs/papers.md."""

import argparse
from pathlib import Path

from benchmarks.papers import background, costs, few_labels, gaussians, supervised

EXPERIMENTS = {
    "costs": costs.run,  # first, as a child's peak memory counts what its parent held
    "supervised": supervised.run,
    "few-labels": few_labels.run,
    "gaussians": gaussians.run,
    "background": background.run,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.papers")
parser.add_argument("data", type=Path, help="the folder of 20ng, r8, r52, webkb, r_lists and reuters_modapte")
parser.add_argument("--only", choices=EXPERIMENTS, action="append")
parser.add_argument("--images", type=Path, default=Path("docs/images"), help="where the plots go")
arguments = parser.parse_args()
arguments.images.mkdir(parents=True, exist_ok=True)
for name in arguments.only or EXPERIMENTS:
    EXPERIMENTS[name](arguments.data, arguments.images)

"""The published results, through the command with no option but the method."""

import json

import pytest
from typer.testing import CliRunner

from tcstream.cli.main import app


def accuracies(shared, corpus, methods, *options):
    files = [str(shared / "data" / corpus / f"{part}.tsv.gz") for part in ("train", "test")]
    arguments = ["evaluate", *files, "--method", ",".join(methods), "--json", *options]
    report = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    return {result["method"]: result["accuracy"] for result in report["results"]}


@pytest.mark.parametrize("corpus", ["r8", "r52", "webkb", "20ng"])
def test_full_training_matches_the_thesis(shared, corpus):
    published = json.loads((shared / "thesis-results.json").read_text())["full_training"]
    ours = accuracies(shared, corpus, published)
    for method, cell in published.items():
        gap = ours[method] - cell["accuracy"][corpus]
        assert -cell["may_fall_short_by"] <= gap <= cell.get("may_exceed_by", 1), method


def test_five_labels_a_class_match_table_6_2(shared):
    ours = accuracies(shared, "20ng", ["c-em", "c-inc"], "--labels-per-class", "5")
    assert ours == pytest.approx({"c-em": 0.6695, "c-inc": 0.5614}, abs=0.03)

"""Puts the figures of the findings into docs/images, from the folder that rerun.sh filled.

python scripts/findings/figures.py FOLDER                 # every figure
python scripts/findings/figures.py FOLDER lengths rounds  # docs/images/lengths.png and rounds.png
"""

import argparse
import contextlib
import shutil
from pathlib import Path

from runs import from_papers, load

IMAGES = Path(__file__).resolve().parents[2] / "docs/images"
DPI = 150
OF_PAPERS = {  # each image's experiment in `wmlab reproduce`, and the figure's name there
    "recall": ("montero_fig2", "probes"),
    "lengths": ("montero_lengths_addition", "probes"),
    "choices": ("montero_choices", "choices"),
    "rounds": ("thesis_fig5", "rounds"),
    "gating": ("thesis_gates", "gating"),
}
OF_RUNS = {  # each image's folder, and the figure's name in that folder's report
    "probes": ("readme", "probes"),
    "mnist": ("mnist", "montero_fig4-learning"),
    "baselines": ("baselines", "probes"),
    "scorecard": ("score", "scorecard"),
    "ignore_update": ("ignore_update_matched", "design"),
    "validity": ("unreliable_feedback", "headline"),
    "learning_fits": ("fit_cf12", "checks"),
    "new_rules": ("reward_new_rules", "accuracy"),
}
SAVED = {  # figures that `wmlab inspect` or an example has already saved
    "decoding": "main/inspect/figures/decoding.png",
    "gates": "main/inspect/figures/gates.png",
    "similarity": "gating_similarity/inspect/figures/similarity.png",
    "synapses": "synaptic_memory/delay.png",
}
TITLES = {  # plain words for the panels of an image
    "lengths": {
        "protocol.train_on.distractors=[48]": "Trained on one length",
        "protocol.train_on.distractors=[8,16,24,32,40,48]": "Trained on mixed lengths",
    },
    "gating": {
        "model.gates_see_memory=false": "Blind gates",
        "model.gates_see_memory=true": "Gates that see memory",
        "model.gate_lr=0.001": "learning rate 0.001",
        "model.gate_lr=0.1": "learning rate 0.1",
    },
    "new_rules": {"model.test_lr=0": "The LSTM is frozen", "model.test_lr=0.01": "The LSTM goes on learning"},
    "ignore_update": {"train.stop_below=0.1": "At people's error", "train.stop_below=0.02": "At a lower error"},
}
NAMES = [*OF_PAPERS, *OF_RUNS, *SAVED]


def write_image(name: str) -> None:
    """Draw or copy one figure."""
    path = IMAGES / f"{name}.png"
    if name in SAVED:
        shutil.copyfile(SAVED[name], path)
        return
    if name in OF_PAPERS:
        experiment, figure = OF_PAPERS[name]
        results, figure = from_papers(experiment), f"{experiment}-{figure}"
    else:
        folder, figure = OF_RUNS[name]
        results = load(folder)
    results.renamed(TITLES.get(name, {})).figures()[figure].savefig(path, dpi=DPI)


def main() -> None:
    """Write each figure that was asked for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES, help=f"any of {', '.join(NAMES)}")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"There is no figure {unknown[0]}. The figures are {', '.join(NAMES)}.")
    with contextlib.chdir(options.folder):
        for name in options.names:
            write_image(name)


if __name__ == "__main__":
    main()

#!/usr/bin/env bash
# Runs everything behind docs/findings.md into one folder: scripts/findings/rerun.sh FOLDER
# The named experiments set their own seed. `wmlab` and `python` must be those of your environment.
set -euxo pipefail
examples=$(cd "$(dirname "$0")/../../examples" && pwd)
mkdir -p "$1"
cd "$1"

experiments() {
    for name in "$@"; do
        wmlab -m "experiment=$name" -o "$name"
    done
}

# The README's figure, at the default seed
wmlab -m gating=sub,mult task=orient_add -o readme

# Both papers, which several pages draw on
wmlab reproduce -o papers

# gating.md
experiments curriculum
wmlab tune gating=sub,mult task=orient_recall 'train.lr=tag(log,interval(1e-4,1e-1))' seed=9001 -o tuned
wmlab reproduce montero_fig4 -o mnist

# mechanisms.md
wmlab -m gating=sub,mult task=orient_add seed=9001 -o main
wmlab inspect main
experiments gating_similarity
wmlab inspect gating_similarity --members 30

# other_networks.md
experiments baselines synaptic_memory
python "$examples/decode_the_delay.py" synaptic_memory

# fits.md
wmlab fetch oberauer_lin -o data
wmlab people data/oberauer_lin.csv --unit degrees -o oberauer_lin
wmlab fit oberauer_lin seed=9001 -o fit_colours
wmlab recover fit_colours seed=9001 -o recover_colours
wmlab fetch cf12 -o data
wmlab people data/cf12.csv --task rlwm --exclude 'rt<=0.15' -o cf12
wmlab fit cf12 seed=9001 -o fit_cf12
wmlab recover fit_cf12 seed=9001 -o recover_cf12
wmlab fetch sz -o data
wmlab people data/sz.csv --task rlwm --between group --exclude 'rt<=0.15' -o sz
wmlab fit sz seed=9001 -o fit_sz

# people.md
wmlab score model=rnn,variable_precision,wm_habit gating=sub,mult seed=9001 -o score
experiments blending retro_cue_trained retro_cue_matched ignore_update_matched

# thesis.md
experiments ntl_readings stripe_readings ig_readings online_rates

# open_problems.md
experiments unreliable_feedback changing_rules gate_rates stripes_on_streams grid_worlds
wmlab -m experiment=changing_rules model=ntl_dynamic model.atrs=1 -o growing_rules
wmlab --config-dir "$examples" -m task=moving_goal model.atrs=1,2,3 seed=9001 -o moving_goal

# reward.md
experiments reward_gating reward_new_rules reward_errors

"""Runs one chain of pylace as a plain Dirichlet process mixture. It takes the arguments of common.R."""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from lace import Engine, RowKernel, StateTransition

table, prefix, sweeps, warmup, thin, seed, moves = sys.argv[1:]
data = pl.read_csv(table).with_row_index("ID")
transitions = [
    *(StateTransition.row_assignment(getattr(RowKernel, move)()) for move in moves.split("+")),
    StateTransition.view_prior_process_params(),
    StateTransition.component_parameters(),
    StateTransition.feature_priors(),
]
began = time.process_time()
engine = Engine.from_df(data, n_states=1, rng_seed=int(seed), flat_columns=True)
engine.update(int(warmup), transitions=transitions, quiet=True)
labels = []
for _ in range((int(sweeps) - int(warmup)) // int(thin)):
    engine.update(int(thin), transitions=transitions, quiet=True)
    labels.append(engine.row_assignments(0)[0])
Path(f"{prefix}.seconds").write_text(str(time.process_time() - began))
np.array(labels, dtype=np.int32).tofile(f"{prefix}.labels")

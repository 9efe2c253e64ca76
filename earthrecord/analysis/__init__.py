"""Runs in, figures out, under the names and with the arithmetic of the authors' package.

`Results` counts as they do, and warns when runs are missing. `StrictResults` gives None in place
of any figure that missing runs could change. Every table takes either.
"""

from earthrecord.analysis.baselines import NO_CHANGE, always_no_change, majority_class
from earthrecord.analysis.bootstrap import BOOTSTRAP_SAMPLES, BOOTSTRAP_SEED
from earthrecord.analysis.codes import REPORTS, STEPS, failure_steps, sensor_reports
from earthrecord.analysis.loading import load_runs
from earthrecord.analysis.pairs import ALTERATION_SIGN, DIRECTION_ORDER, PAIR_GROUP, pair_outcomes
from earthrecord.analysis.results import IncompleteStudyWarning, Results
from earthrecord.analysis.strict import StrictResults
from earthrecord.analysis.tables import (
    behavior_table,
    controls_table,
    leading_models,
    main_table,
    reference_types,
)
from earthrecord.analysis.tally import PassScore, Tally, pass_score

__all__ = [
    "ALTERATION_SIGN",
    "BOOTSTRAP_SAMPLES",
    "BOOTSTRAP_SEED",
    "DIRECTION_ORDER",
    "NO_CHANGE",
    "PAIR_GROUP",
    "REPORTS",
    "STEPS",
    "IncompleteStudyWarning",
    "PassScore",
    "Results",
    "StrictResults",
    "Tally",
    "always_no_change",
    "behavior_table",
    "controls_table",
    "failure_steps",
    "leading_models",
    "load_runs",
    "main_table",
    "majority_class",
    "pair_outcomes",
    "pass_score",
    "reference_types",
    "sensor_reports",
]

"""The paper's bounds and the quantities in them, as printed in its appendices A and B."""

from lipdyna.analysis.theory.bounds import Assumptions
from lipdyna.analysis.theory.complexity import empirical_norm, rademacher_complexity, sub_root_fixed_point
from lipdyna.analysis.theory.concentrability import Concentrability, concentrability

__all__ = [
    "Assumptions",
    "Concentrability",
    "concentrability",
    "empirical_norm",
    "rademacher_complexity",
    "sub_root_fixed_point",
]

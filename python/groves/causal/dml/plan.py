"""What the user asked of double machine learning, and what "auto" means for a study."""

from dataclasses import dataclass, field
from typing import Any

from groves import arguments
from groves.causal.cohort import Cohort
from groves.causal.dml.chances import Adjustment
from groves.causal.dml.cross_fitting import INTERACTIVE_ESTIMANDS
from groves.causal.dml.learners import Choice
from groves.causal.dml.splits import MAX_FOLDS
from groves.causal.dml.trees import BUDGETS
from groves.data.study import Roles, Study, read_study
from groves.progress import Progress

MODELS = ("auto", "partially_linear", "interactive")
_FEW_ROWS, _FEW_ROWS_REPEATS = 3000, 3


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The arguments of `double_ml` that do not name columns, checked."""

    model: str = "auto"
    estimand: str | None = None
    choice: Choice = field(default_factory=lambda: Choice.read("auto"))
    adjustment: Adjustment = field(default_factory=Adjustment)
    folds: Any = None
    n_folds: int = 5
    # None stands for "auto".
    n_repeats: int | None = None
    effort: str = "balanced"
    seed: int
    n_threads: int
    progress: Progress

    @classmethod
    def read(
        cls,
        n_folds: object,
        effort: object,
        random_state: arguments.RandomState,
        n_jobs: object,
        **checked: Any,
    ) -> Plan:
        return cls(
            n_folds=arguments.whole_number("n_folds", n_folds, 2, MAX_FOLDS),
            effort=arguments.choice("effort", effort, BUDGETS),
            seed=arguments.seed(random_state),
            n_threads=arguments.thread_count(n_jobs),
            **checked,
        )

    def repeats_for(self, study: Study) -> int:
        """On few rows the choice of folds adds noise that one split's standard error misses."""
        is_ours = all(isinstance(one, str) for one in self.choice.by_role.values())
        is_drawn = self.folds is None and study.folds is None and not self.choice.predictions
        is_small = len(study.outcome) <= _FEW_ROWS
        return self.n_repeats or (_FEW_ROWS_REPEATS if is_ours and is_drawn and is_small else 1)

    def estimand_for(self, study: Study) -> str:
        columns = (study.treatment, *study.instruments)
        obstacles = [f"the {one} has more than two values" for one in columns if not one.has_arms]
        if len(study.instruments) > 1 or study.roles.other_treatments:
            obstacles.append(
                f"there are several {'instruments' if study.instruments else 'treatments'}"
            )
        if self.model == "interactive" and obstacles:
            raise ValueError(f"model='interactive' compares two arms, but {obstacles[0]}.")
        if self.model == "partially_linear" or obstacles:
            allowed: tuple[str, ...] = ("partially_linear",)
            cause = f"As {obstacles[0]}" if obstacles else "With model='partially_linear'"
        else:
            allowed = ("late",) if study.instruments else INTERACTIVE_ESTIMANDS
            cause = "With an instrument" if study.instruments else "For two arms"
        chosen = allowed[0] if self.estimand is None else self.estimand
        return arguments.choice(f"{cause}, estimand", chosen, allowed)

    def cohort(self, data: Any, roles: Roles) -> Cohort:
        return Cohort.prepare(read_study(data, roles), taming=self.choice.taming)

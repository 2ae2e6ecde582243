"""Out-of-distribution splits and exact scoring for video retrieval. Names are imported on first use."""

from cdcl_bench.lazy import exports

TYPE_CHECKING = False  # importing `typing` for this would slow every command
if TYPE_CHECKING:
    from cdcl_bench.analysis.blind import blind_predictions as blind_predictions
    from cdcl_bench.analysis.result import Result as Result
    from cdcl_bench.analysis.scoring import score as score
    from cdcl_bench.datasets.queries import Queries as Queries
    from cdcl_bench.datasets.reading import read_annotations as read_annotations
    from cdcl_bench.demo import run_demo as run_demo
    from cdcl_bench.errors import InputError as InputError
    from cdcl_bench.plots.density import plot_density as plot_density
    from cdcl_bench.predictions.ranking import Predictions as Predictions
    from cdcl_bench.predictions.reading import read_predictions as read_predictions
    from cdcl_bench.predictions.reading import write_predictions as write_predictions
    from cdcl_bench.presentation.scores import format_result as format_result
    from cdcl_bench.splits.build import make_split as make_split
    from cdcl_bench.splits.inspection import describe_split as describe_split
    from cdcl_bench.splits.inspection import diff_splits as diff_splits
    from cdcl_bench.splits.inspection import list_splits as list_splits
    from cdcl_bench.splits.inspection import verify_split as verify_split
    from cdcl_bench.splits.split import Split as Split
    from cdcl_bench.splits.store import load_split as load_split

_MODULES = {
    "analysis.blind": ["blind_predictions"],
    "analysis.result": ["Result"],
    "analysis.scoring": ["score"],
    "datasets.queries": ["Queries"],
    "datasets.reading": ["read_annotations"],
    "demo": ["run_demo"],
    "errors": ["InputError"],
    "plots.density": ["plot_density"],
    "predictions.ranking": ["Predictions"],
    "predictions.reading": ["read_predictions", "write_predictions"],
    "presentation.scores": ["format_result"],
    "splits.build": ["make_split"],
    "splits.inspection": ["describe_split", "diff_splits", "list_splits", "verify_split"],
    "splits.split": ["Split"],
    "splits.store": ["load_split"],
}
__getattr__, __dir__ = exports(__name__, _MODULES)

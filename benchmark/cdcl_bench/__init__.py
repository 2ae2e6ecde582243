"""Out-of-distribution splits and exact scoring for video retrieval. Names are imported on first use."""

from cdcl_bench.lazy import exports

TYPE_CHECKING = False  # importing `typing` for this would slow every command
if TYPE_CHECKING:
    from cdcl_bench.analysis.blind import blind_predictions as blind_predictions
    from cdcl_bench.analysis.comparison import compare as compare
    from cdcl_bench.analysis.diagnosis import diagnose as diagnose
    from cdcl_bench.analysis.result import Result as Result
    from cdcl_bench.analysis.scoring import score as score
    from cdcl_bench.converting import convert as convert
    from cdcl_bench.datasets.queries import Queries as Queries
    from cdcl_bench.datasets.reading import read_annotations as read_annotations
    from cdcl_bench.demo import run_demo as run_demo
    from cdcl_bench.errors import InputError as InputError
    from cdcl_bench.leaderboard.boards import read_boards as read_boards
    from cdcl_bench.leaderboard.recomputing import add_entry as add_entry
    from cdcl_bench.leaderboard.recomputing import check_entries as check_entries
    from cdcl_bench.leaderboard.site import build_site as build_site
    from cdcl_bench.plots.density import plot_density as plot_density
    from cdcl_bench.plots.diagnosis import plot_predictions as plot_predictions
    from cdcl_bench.plots.diagnosis import plot_prior as plot_prior
    from cdcl_bench.plots.diagnosis import plot_recall as plot_recall
    from cdcl_bench.predictions.in_memory import predictions_from_arrays as predictions_from_arrays
    from cdcl_bench.predictions.matrix import Similarities as Similarities
    from cdcl_bench.predictions.ranking import Predictions as Predictions
    from cdcl_bench.predictions.reading import read_predictions as read_predictions
    from cdcl_bench.predictions.reading import write_predictions as write_predictions
    from cdcl_bench.presentation.comparisons import format_comparison as format_comparison
    from cdcl_bench.presentation.scores import format_result as format_result
    from cdcl_bench.report import write_report as write_report
    from cdcl_bench.splits.build import make_split as make_split
    from cdcl_bench.splits.importing import import_split as import_split
    from cdcl_bench.splits.inspection import describe_split as describe_split
    from cdcl_bench.splits.inspection import diff_splits as diff_splits
    from cdcl_bench.splits.inspection import list_splits as list_splits
    from cdcl_bench.splits.inspection import verify_split as verify_split
    from cdcl_bench.splits.split import Split as Split
    from cdcl_bench.splits.store import load_split as load_split

_MODULES = {
    "analysis.blind": ["blind_predictions"],
    "analysis.comparison": ["compare"],
    "analysis.diagnosis": ["diagnose"],
    "analysis.result": ["Result"],
    "analysis.scoring": ["score"],
    "converting": ["convert"],
    "datasets.queries": ["Queries"],
    "datasets.reading": ["read_annotations"],
    "demo": ["run_demo"],
    "errors": ["InputError"],
    "leaderboard.boards": ["read_boards"],
    "leaderboard.recomputing": ["add_entry", "check_entries"],
    "leaderboard.site": ["build_site"],
    "plots.density": ["plot_density"],
    "plots.diagnosis": ["plot_predictions", "plot_prior", "plot_recall"],
    "predictions.in_memory": ["predictions_from_arrays"],
    "predictions.matrix": ["Similarities"],
    "predictions.ranking": ["Predictions"],
    "predictions.reading": ["read_predictions", "write_predictions"],
    "presentation.comparisons": ["format_comparison"],
    "presentation.scores": ["format_result"],
    "report": ["write_report"],
    "splits.build": ["make_split"],
    "splits.importing": ["import_split"],
    "splits.inspection": ["describe_split", "diff_splits", "list_splits", "verify_split"],
    "splits.split": ["Split"],
    "splits.store": ["load_split"],
}
__getattr__, __dir__ = exports(__name__, _MODULES)

"""The sentences of the site that depend on its entries."""

from cdcl_bench.leaderboard.boards import Board, Row
from cdcl_bench.leaderboard.results import ranked_group
from cdcl_bench.tasks import TASKS


def conclusion(board: Board) -> list[str]:
    """Who leads, by how much over blind, and whether the tests bear that out."""
    if not board.ranked:
        return ["No entry is ranked here."]
    first = board.ranked[0]
    results, measure = first.entry.results.tasks[board.task], TASKS[board.task].headline
    group = ranked_group(results.figures)
    where = "test-OOD" if group == "test_ood" else board.subset
    figure = results.figures[group][measure].value
    sentences = [f"{first.entry.submission.method} leads with {figure:.1f} {measure} on {where}."]
    sentences += _over_blind(first, board.task) + _over_second(board.ranked)
    if board.terms.selected_on_scored_val:
        sentences.append("All were selected on these queries.")
    if not first.entry.checked:
        sentences.append("Its figures are unchecked.")
    return sentences


def conditions(board: Board) -> list[str]:
    """How the board departs from the usual terms."""
    sentences = []
    if board.terms.selected_on_scored_val:
        sentences.append(
            "Selected on val: these methods chose their checkpoints or settings on the same validation queries that "
            "are scored here. That flatters them, so they are ranked only among themselves."
        )
    if board.terms.rules:
        sentences.append(f"Scored by other rules than the usual ones: {', and '.join(board.terms.rules)}.")
    if board.terms.odd_gallery:
        sentences.append("These entries searched other videos than the subset's own, so they are not ranked.")
    return sentences


def _over_blind(first: Row, task: str) -> list[str]:
    lead = first.entry.results.tasks[task].lead
    if lead is None:
        return []
    blind, difference = f"blind ({lead.blind}, {lead.blind_figure:.1f})", lead.difference
    if difference.value <= 0:
        return [f"That is no better than {blind}."]
    doubt = "" if difference.low > 0 else ", which is not significant"
    return [f"That is {difference.value:.1f} points over {blind}{doubt}."]


def _over_second(ranked: list[Row]) -> list[str]:
    if len(ranked) < 2:
        return []
    second = ranked[1]
    if second.rank == 1:
        return [f"{second.entry.submission.method} has the same figure."]
    verdict = "significant" if second.behind_first else "not significant"
    return [f"Its lead over the second, {second.entry.submission.method}, is {verdict}."]

"""Each entry's report on whether it leans on position. It takes seconds, so it is remade only when it would change."""

import logging

from cdcl_bench.contests.contest import has_hidden_labels
from cdcl_bench.errors import InputError
from cdcl_bench.leaderboard.checking import release_digest
from cdcl_bench.leaderboard.entry import Entry
from cdcl_bench.leaderboard.probing import scored_probe
from cdcl_bench.leaderboard.site_folder import SiteFolder
from cdcl_bench.leaderboard.sources import NotAtHandError, Sources
from cdcl_bench.progress import progress
from cdcl_bench.tasks import TASKS

log = logging.getLogger(__name__)


def report_name(entry: Entry) -> str:
    return f"reports/{entry.name}.html"


def why_no_report(entry: Entry, sources: Sources) -> str | None:
    """Why the entry can never have a report."""
    about = entry.submission
    if about.hidden_labels or has_hidden_labels(about.split, sources.splits_dir):
        return "A report would show where the hidden test moments lie, so a contest has none."
    if not any(TASKS[task].ranks == "moments" for task in entry.results.tasks):
        return "It predicts no moments, so there is no position to report on; all its figures are below."
    return None


def write_reports(entries: list[Entry], site: SiteFolder, sources: Sources, remake: bool) -> set[str]:
    """Keep the reports that are current and, with `remake`, write the others. Returns the entries that have one."""
    reported = set()
    with progress("Writing reports", len(entries)) as advance:
        for entry in entries:
            name, made_from = report_name(entry), release_digest(entry.submission.basis, _title(entry))
            if site.is_current(name, made_from) or (remake and _write_report(entry, site, sources)):
                site.keep(name, made_from)
                reported.add(entry.name)
            advance(1)
    return reported


def _title(entry: Entry) -> str:
    about = entry.submission
    return f"{about.method}, seed {about.seeds[0]}" if len(about.seeds) > 1 else about.method


def _write_report(entry: Entry, site: SiteFolder, sources: Sources) -> bool:
    from cdcl_bench.diagnosis import diagnose
    from cdcl_bench.report import write_report

    about = entry.submission
    try:
        split, path = sources.split(about), sources.file(entry, next(iter(about.files)))
    except NotAtHandError:
        return False
    try:
        diagnosis = diagnose(path, split=split, subset=about.subset, **about.scoring.options())
    except InputError as error:  # such as for labels without durations, which can be scored all the same
        log.warning("%s gets no report. %s", entry.name, error)
        return False
    probe = scored_probe(about, split, entry.probe_paths) if entry.probe_paths else None
    back = ("Back to the entry", f"../entries/{entry.name}.html")
    # Examples of failures would publish sentences and times, which some datasets forbid.
    write_report(diagnosis, site.folder / report_name(entry), title=_title(entry), back=back, probe=probe, failures=0)
    return True

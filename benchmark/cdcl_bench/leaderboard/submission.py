"""`submission.json`: what an entry's author says about it. See schemas/submission.schema.json."""

import msgspec

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_versioned
from cdcl_bench.files.schemas import check_schema
from cdcl_bench.scoring.rules import Rules, ScoringOptions
from cdcl_bench.tasks import IOUS

FORMAT_VERSION = 2
OFFICIAL_VAL = "official-val"  # the dataset's own val set, where a split draws its test queries from that
_WORDS_FOR_NOTHING = {"", "-", "0", "false", "n/a", "na", "nil", "no", "none", "not used", "nothing", "null", "unused"}


class Scoring(msgspec.Struct, frozen=True, omit_defaults=True):
    """The options of `score` that the entry was scored with."""

    units: str | None = None
    ious: tuple[float, ...] = ()
    strict_iou: bool = False
    clip_labels: bool = False

    @staticmethod
    def of(options: ScoringOptions) -> Scoring:
        rules = Rules(**options)
        ious = () if set(rules.ious) <= set(IOUS) else tuple(rules.ious)
        return Scoring(rules.units, ious, rules.strict_iou, rules.clip_labels)

    def options(self) -> ScoringOptions:
        """The usual thresholds are always among them, since entries are ranked by one of those."""
        ious = sorted({*IOUS, *self.ious})
        return {"units": self.units, "ious": ious, "strict_iou": self.strict_iou, "clip_labels": self.clip_labels}

    @property
    def rules(self) -> tuple[str, ...]:
        """The departures from the dataset's official rules. Units and further thresholds change no shared figure."""
        departures = {
            "an IoU equal to the threshold is a miss": self.strict_iou,
            "true times are clipped to their video": self.clip_labels,
        }
        return tuple(rule for rule, applies in departures.items() if applies)


class Reference(msgspec.Struct):
    url: str
    git_blob: str  # the checksum that downloads are pinned by


class Submission(msgspec.Struct, kw_only=True, omit_defaults=True):
    format_version: int
    method: str
    summary: str = ""
    description: str = ""
    authors: str = ""
    entered_by: str = ""
    paper: str = ""
    code: str = ""
    split: str
    split_digest: str
    subset: str
    hidden_labels: bool = False
    scoring: Scoring = Scoring()
    features: str
    extra_data: str = ""
    query_bank: str = ""
    selection_subset: str
    other_test_queries: str = ""
    seeds: list[int]
    hardware: str
    command: str = ""
    files: dict[str, str]  # name to SHA-256, in the order of the seeds
    probe_files: dict[str, str] = {}  # the same for probe.json, and then for the answers to that probe
    references: dict[str, Reference] = {}  # where those `files` are published that the entry's folder does not hold
    claimed: dict[str, str] = {}

    @staticmethod
    def read(content: Content) -> Submission:
        submission = decode_versioned(content, Submission, FORMAT_VERSION)
        check_schema(content, "submission")
        if len(submission.seeds) != len(submission.files):
            raise InputError(f"{content.name}: has {len(submission.seeds)} seeds and {len(submission.files)} files.")
        return submission

    def encoded(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @property
    def basis(self) -> list[str]:
        """All that the results depend on."""
        options = [msgspec.json.encode(self.scoring).decode()] if self.scoring != Scoring() else []
        return [self.split_digest, self.subset, *self.files.values(), *options, *self.probe_files.values()]

    @property
    def selected_on_scored_val(self) -> bool:
        """Whether it reports the val queries that it was selected on, as papers do where test labels are private."""
        return self.selection_subset == OFFICIAL_VAL or self.selection_subset == self.subset == "val"

    @property
    def objections(self) -> list[str]:
        """Why it is not ranked in any task."""
        objections = {
            "selected on test": self.selection_subset == "test",
            "uses other test queries": self.other_test_queries.strip(" .").lower() not in _WORDS_FOR_NOTHING,
        }
        return [objection for objection, applies in objections.items() if applies]

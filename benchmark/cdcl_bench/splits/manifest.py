"""What a split records about itself. See schemas/manifest.schema.json."""

import shlex

import msgspec

FORMAT_VERSION = 2
IMPORTED = "imported"


class SourceFile(msgspec.Struct, omit_defaults=True):
    name: str
    sha256: str
    role: str = "annotations"  # the option that passed it


class Parameters(msgspec.Struct, omit_defaults=True):
    criterion: str
    seed: int
    hold_out: float = 0.0
    shares: tuple[float, ...] | None = None  # where they are not the paper's
    test_criterion: str | None = None  # what divided the test set of an imported split


class Counts(msgspec.Struct):
    videos: int
    queries: int
    digest: str


class Manifest(msgspec.Struct):
    format_version: int
    name: str
    version: int
    protocol: str
    parameters: Parameters
    sources: list[SourceFile]
    annotations_digest: str
    assignment_digest: str
    subsets: dict[str, Counts]
    faults: dict[str, int]

    @property
    def identity(self) -> tuple[object, ...]:
        """What makes two builds the same version."""
        return self.annotations_digest, self.parameters, self.assignment_digest, self.subsets

    @property
    def command(self) -> str:
        """The command that builds this version."""
        parameters = self.parameters
        imported = parameters.criterion == IMPORTED
        words = ["cdcl-bench", "import-split" if imported else "make-split", self.name]
        for source in self.sources:
            words += [f"--{source.role}", source.name]
        options = {
            "--criterion": parameters.test_criterion if imported else parameters.criterion,
            "--shares": format_shares(parameters.shares or ()),
            "--hold-out": parameters.hold_out,
            "--seed": parameters.seed,
        }
        for option, value in options.items():
            if value:
                words += [option, str(value)]
        return shlex.join(words)


def format_shares(percentages: tuple[float, ...]) -> str:
    return "/".join(f"{percentage:.12g}" for percentage in percentages)

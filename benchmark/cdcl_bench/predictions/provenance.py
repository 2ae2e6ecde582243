"""What a prediction file records about the run that made it."""

import msgspec


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True):
    """Written by `cdcl-bench predict`, and checked whenever the file is scored. Other programs' files have none."""

    model: str = ""  # the name to show
    trained_on: str = ""  # the split, as NAME@vN
    trained_on_digest: str = ""
    questions_digest: str = ""  # `Queries.questions_digest` of the queries that were answered
    trained_videos: int = 0  # how many videos of those queries the model was trained on
    untrained: bool = False  # the run kept its weights of step 0

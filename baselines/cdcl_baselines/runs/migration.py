"""Bring runs of format 1 to the present format, in memory. Their files stay as they are.

Format 1 had one class for all moment models, whose parts were switched on by settings.
"""

import re
from collections import defaultdict
from collections.abc import Container, Mapping

import msgspec
from torch import Tensor

from cdcl_baselines.models.registry import WRAPPERS, Architecture
from cdcl_baselines.models.xml import TVR_JOINED_WIDTH
from cdcl_baselines.runs.records import Record

OLD_DECODER = {"length_prior": 0.0, "span_choice": "likeliest"}


def migrated_record(record: Record) -> Record:
    """Its `format_version` stays 1, to say what it cannot know."""
    old = record.settings
    if "backbone" in old:
        architecture = Architecture(old["backbone"], tuple(method for method in WRAPPERS if old.get(method)))
        video = record.inputs.get("video")
        if video is None or old["normalise_video"] == (video.width != TVR_JOINED_WIDTH):
            old = old | {"normalise_video": None}  # format 1 stored the outcome of the default
    else:
        architecture = Architecture("cvse" if old.get("cvse") else "clip4clip", ())
    return msgspec.structs.replace(record, model=architecture.name, settings=architecture.complete(old | OLD_DECODER))


def keep_old_decoder(record: Record, earlier: Record, chosen: Container[str]) -> None:
    """Let the command that began a run in format 1 go on with it, although the default decoder has changed since."""
    if earlier.format_version == 1 or earlier.facts.get("began_in_format") == 1:
        record.facts["began_in_format"] = 1
        record.settings |= {
            key: value for key, value in OLD_DECODER.items() if key in record.settings and key not in chosen
        }


def migrated_tensors(tensors: dict[str, Tensor], record: Record) -> dict[str, Tensor]:
    """The weights of a checkpoint under their present names. `record` is the migrated one."""
    methods = Architecture.named(record.model).methods
    around_cdcl = "backbone." if "cosine" in methods else ""
    around_backbone = around_cdcl + ("backbone." if "cdcl" in methods else "")
    prefixes = {"backbone.": around_backbone, "cdcl_modules.": around_cdcl + "cdcl.", "cosine.": "", "cvse.": ""}
    pattern = re.compile(f"^(model/)?({'|'.join(map(re.escape, prefixes))})")

    def renamed(name: str) -> str:
        return pattern.sub(lambda found: (found[1] or "") + prefixes[found[2]], name)

    return {renamed(name): tensor for name, tensor in tensors.items()}


def named_moments(state: dict[str, Tensor], groups: Mapping[str, object]) -> dict[str, Tensor]:
    """Format 1 numbered the optimiser's moments by group, and within a group in the order of that one class.

    `groups` gives the optimiser's group for each trained parameter.
    """

    def old_place(name: str) -> int:
        if name == "gates":
            return 0
        if "cdcl." in name:
            return 3
        return 2 if name.split(".")[0] in ("threshold", "log_gain", "hidden", "head") else 1

    grouped = defaultdict(list)
    for name in sorted(groups, key=old_place):
        grouped[groups[name]].append(name)
    names = [name for group in grouped.values() for name in group]

    def renamed(key: str) -> str:
        return re.sub(r"^optimiser/(\d+)", lambda found: f"optimiser/{names[int(found[1])]}", key)

    return {renamed(key): tensor for key, tensor in state.items()}

"""Baselines for moment and text-video retrieval. Names are imported on first use."""

from cdcl_bench.lazy import exports

TYPE_CHECKING = False  # importing `typing` for this would slow every command
if TYPE_CHECKING:
    from cdcl_baselines.features.packing import open_features as open_features
    from cdcl_baselines.features.texts import extract_captions as extract_captions
    from cdcl_baselines.features.texts import extract_queries as extract_queries
    from cdcl_baselines.features.texts import extract_sentences as extract_sentences
    from cdcl_baselines.features.texts import extract_subtitles as extract_subtitles
    from cdcl_baselines.features.videos import extract_videos as extract_videos
    from cdcl_baselines.features.visual_genome import extract_dictionary as extract_dictionary
    from cdcl_baselines.fitting import train as train
    from cdcl_baselines.moment.cdcl import CDCL as CDCL
    from cdcl_baselines.prediction import predict as predict
    from cdcl_baselines.searching import search as search

_MODULES = {
    "features.packing": ["open_features"],
    "features.texts": ["extract_captions", "extract_queries", "extract_sentences", "extract_subtitles"],
    "features.videos": ["extract_videos"],
    "features.visual_genome": ["extract_dictionary"],
    "moment.cdcl": ["CDCL"],
    "prediction": ["predict"],
    "searching": ["search"],
    "fitting": ["train"],
}
__getattr__, __dir__ = exports(__name__, _MODULES)

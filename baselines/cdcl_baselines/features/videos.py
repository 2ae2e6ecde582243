"""Folders of video files, and the extraction of a feature for each clip."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cdcl_baselines.features.frames import Pixels, read_frames
from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.folders import VIDEO_SUFFIXES, files_by_id
from cdcl_bench.features.keys import ById, stamp_of
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.parallel import in_parallel
from cdcl_bench.features.store import Item, Store
from cdcl_bench.files.content import PathLike

log = logging.getLogger(__name__)
DEFAULT_ENCODER = "openai/clip-vit-base-patch32"


class VideoFolder:
    """Video files by id, for models that read them directly. It describes itself as a store does."""

    width, origin = 0, Origin("video files")

    def __init__(self, folder: PathLike) -> None:
        self.name, self.entries = str(folder), ById(files_by_id(Path(folder), VIDEO_SUFFIXES))
        self.source = str(Path(folder).resolve())
        self.fingerprint = stamp_of([(key, path.stat().st_size) for key, path in self.entries.items()])

    def require(self, keys: Iterable[str], what: str) -> None:
        if missing := [key for key in keys if key not in self.entries]:
            raise InputError(f"{self.name}: has no file for {len(missing):,} of the {what}: {some(missing)}.")


def extract_videos(
    folder: PathLike,
    output: PathLike,
    *,
    encoder: str = DEFAULT_ENCODER,
    clip_seconds: float = 1.0,
    max_frames: int | None = None,
    skip_unreadable: bool = False,
    prune: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Store:
    """For each video file: a vector for the first frame of each clip, or for `max_frames` evenly chosen ones.

    With `prune`, videos that are no longer in the folder leave the store.
    """
    from cdcl_baselines.features.extraction import extract, origin_of
    from cdcl_baselines.features.image_encoder import ImageEncoder

    if not clip_seconds >= 0.01 or (max_frames is not None and max_frames < 1):
        raise InputError("--clip-seconds must be 0.01 or more, and --max-frames 1 or more.")
    files = VideoFolder(folder).entries
    origin = origin_of("videos", encoder, device, precision, clip_seconds=clip_seconds, max_frames=max_frames)
    stamps = {key: stamp_of(path.stat().st_size, path.stat().st_mtime_ns) for key, path in files.items()}

    def produce(keys: list[str]) -> Iterator[Item]:
        model, faults = ImageEncoder(encoder, device, precision), []

        def encode(pixels: Pixels) -> Floats:
            return one_at_a_time.submit(model.encode, pixels).result()

        def features(key: str) -> Item | None:
            try:
                stamp = stamps[key] + _content_digest(files[key])
                return Item(key, *read_frames(files[key], model.shape, clip_seconds, max_frames, encode), stamp=stamp)
            except InputError as error:
                log.warning("%s", error)
                faults.append(files[key].name)
                return None

        with ThreadPoolExecutor(1) as one_at_a_time:
            yield from filter(None, in_parallel(features, keys))
        if faults and not skip_unreadable:
            raise InputError(
                f"{folder}: {len(faults)} videos cannot be read: {some(sorted(faults))}. The others are done. "
                "Repair or remove those, or pass --skip-unreadable, and run this again."
            )

    def is_unchanged(key: str, stored: str) -> bool:
        """A copy has another date, so then the content decides."""
        return stored.startswith(stamps[key]) or stored.endswith(_content_digest(files[key]))

    return extract(output, origin, stamps, produce, is_unchanged=is_unchanged, prune=prune)


def _content_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None

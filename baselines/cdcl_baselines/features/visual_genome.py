"""CVSE's confounder dictionary from Visual Genome: for each frequent object, the mean feature of its boxes."""

import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from cdcl_baselines.features.pictures import Pixels, Shape
from cdcl_baselines.features.videos import DEFAULT_ENCODER
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.folders import files_by_id
from cdcl_bench.features.keys import stamp_of
from cdcl_bench.features.parallel import in_parallel
from cdcl_bench.features.store import Item, Store
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.json_text import decode

MIN_SIDE = 8  # pixels; smaller boxes count towards the prior but are not encoded


class _Box(msgspec.Struct, gc=False):
    x: int
    y: int
    w: int
    h: int
    names: list[str] = []


class _Image(msgspec.Struct, gc=False):
    image_id: int
    objects: list[_Box]


def extract_dictionary(
    objects: PathLike,
    images: PathLike,
    output: PathLike,
    *,
    encoder: str = DEFAULT_ENCODER,
    classes: int = 512,
    boxes: int = 100,
    device: str = "auto",
    precision: str = "auto",
) -> Store:
    """From `objects.json` and the folder that holds `VG_100K` and `VG_100K_2`. Each class's weight is its box count."""
    from cdcl_baselines.features.extraction import extract, origin_of
    from cdcl_baselines.features.image_encoder import ImageEncoder

    found = defaultdict(list)
    for image in decode(read_content(objects), list[_Image]):
        for box in image.objects:
            if box.names:
                found[box.names[0].strip().lower()].append((str(image.image_id), box))
    large = {name: [each for each in own if min(each[1].w, each[1].h) >= MIN_SIDE] for name, own in found.items()}
    frequent = sorted(filter(large.get, found), key=lambda name: (-len(found[name]), name))[:classes]
    drawn = {name: random.Random(name).sample(large[name], min(boxes, len(large[name]))) for name in frequent}
    files = files_by_id(Path(images), (".jpg", ".jpeg", ".png"))
    if missing := sorted({image for own in drawn.values() for image, _ in own} - files.keys()):
        raise InputError(f"{images}: lacks {len(missing):,} images that {objects} names: {some(missing)}.")

    def produce(names: list[str]) -> Iterator[Item]:
        model = ImageEncoder(encoder, device, precision)
        for name in names:
            crops = in_parallel(lambda each: _crop(files[each[0]], each[1], model.shape), drawn[name])
            vectors = model.encode(np.stack(list(crops)))
            yield Item(
                name, (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).mean(0), weight=len(found[name])
            )

    stamps = {name: stamp_of(own, len(found[name])) for name, own in drawn.items()}
    return extract(output, origin_of("dictionary", encoder, device, precision), stamps, produce)


def _crop(path: Path, box: _Box, shape: Shape) -> Pixels:
    try:
        with Image.open(path) as image:
            region = image.convert("RGB").crop((box.x, box.y, box.x + box.w, box.y + box.h))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image: {error}.") from None
    return shape.cropped(np.asarray(region.resize(shape.resized(*region.size), Image.Resampling.BICUBIC)))

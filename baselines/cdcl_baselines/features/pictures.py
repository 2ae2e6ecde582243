"""Turn a decoded frame into the picture that a viewer sees, at the size that an encoder takes."""

from typing import Any, NamedTuple

import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import Interpolation
from numpy.typing import NDArray

from cdcl_bench.arrays import Floats

Pixels = NDArray[np.uint8]

# By default FFmpeg keeps colour at half the output's width, which moves an encoder's vectors away from Pillow's.
RESIZING = Interpolation.BICUBIC | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND
PQ, HLG, BT2020 = 16, 18, 9  # the codes of ITU-T H.273 for the two HDR transfer functions and their primaries
REFERENCE_WHITE = 203  # cd/m2: where ITU-R BT.2408 puts ordinary white in HDR
KNEE = 0.7  # light up to this fraction of white is kept as it is
BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])


class Shape(NamedTuple):
    """The shorter side is resized to `short`, and the centre square of side `crop` is kept; or all is `squeezed` in."""

    short: int = 224
    crop: int = 224
    squeezed: bool = False

    def resized(self, width: float, height: float) -> tuple[int, int]:
        width, height = (1, 1) if self.squeezed else (width, height)
        shorter = min(width, height)
        return max(self.crop, int(self.short * width / shorter)), max(self.crop, int(self.short * height / shorter))

    def cropped(self, image: Pixels) -> Pixels:
        top, left = ((side - self.crop) // 2 for side in image.shape[:2])
        return image[top : top + self.crop, left : left + self.crop]


def picture(frame: Any, decoder: Any, shape: Shape) -> Pixels:
    """(height, width, 3) RGB bytes."""
    width, height = shape.resized(frame.width * float(decoder.sample_aspect_ratio or 1), frame.height)
    is_hdr = decoder.color_trc in (PQ, HLG)
    layout = "rgb48le" if is_hdr else "rgb24"
    image = shape.cropped(frame.to_ndarray(width=width, height=height, format=layout, interpolation=RESIZING))
    if is_hdr:
        image = _tone_mapped(image / 65535, decoder.color_trc, decoder.color_primaries)
    return _as_displayed(image, frame)


def _as_displayed(image: Pixels, frame: Any) -> Pixels:
    """Apply the rotation and mirroring that a phone records. The matrix moves (x, y) to (ax + cy, bx + dy)."""
    # Unlike this, frame.side_data would keep the frame alive in a reference cycle.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    across, down = a, d
    if abs(b) > abs(a):
        image, across, down = image.swapaxes(0, 1), c, b
    if across < 0:
        image = image[:, ::-1]
    if down < 0:
        image = image[::-1]
    return image


def _tone_mapped(signal: Floats, transfer: int, primaries: int) -> Pixels:
    """HDR as the ordinary video that encoders are trained on. Highlights are compressed, and keep their hue.

    FFmpeg's scaler can do this too, but takes seconds a video to build its tables.
    """
    light = (_pq_light(signal) if transfer == PQ else _hlg_light(signal)) / REFERENCE_WHITE
    if primaries == BT2020:
        light = np.maximum(light @ BT2020_TO_BT709.T, 0)
    brightest = np.maximum(light.max(axis=-1, keepdims=True), KNEE)
    excess, headroom = brightest - KNEE, 1 - KNEE
    compressed = KNEE + headroom * excess / (excess + headroom)
    display_signal = (light * compressed / brightest) ** (1 / 2.4)  # ITU-R BT.1886
    pixels: Pixels = np.round(255 * display_signal).astype(np.uint8)
    return pixels


def _pq_light(signal: Floats) -> Floats:
    """In cd/m2, by table 4 of ITU-R BT.2100."""
    m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
    root = signal ** (1 / m2)
    light: Floats = 10_000 * (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1)
    return light


def _hlg_light(signal: Floats) -> Floats:
    """In cd/m2 on the reference display of 1,000, by table 5 of ITU-R BT.2100."""
    a, b, c, gamma = 0.17883277, 0.28466892, 0.55991073, 1.2
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
    light: Floats = 1000 * (scene @ BT2020_LUMINANCE)[..., None] ** (gamma - 1) * scene
    return light

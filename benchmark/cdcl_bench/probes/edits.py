"""The three edits of a video's timeline. Everything here is counted in whole clips."""

from typing import NamedTuple

KINDS = ("move", "pad", "swap")
PLACES = (0.0, 0.25, 0.5, 0.75, 1.0)  # fractions of the free room, which is the video's length less the moment's
PLACE_NAMES = dict(zip(PLACES, ("start", "early", "middle", "late", "end"), strict=True))


class Piece(NamedTuple):
    """The clips of a source video from `first` up to, but not including, `stop`."""

    video: str
    first: int
    stop: int

    @property
    def clips(self) -> int:
        return self.stop - self.first


class Edit(NamedTuple):
    """A new video: its pieces in order, and how many clips later than in the source the moment now lies."""

    pieces: tuple[Piece, ...]
    shift: int

    @property
    def clips(self) -> int:
        return sum(piece.clips for piece in self.pieces)


def move(video: Piece, moment: Piece, place: float) -> Edit:
    """Rotate the video so that the moment lies at `place` of the free room. The cut never falls inside the moment."""
    room = video.clips - moment.clips
    # The second half is counted from the end, so that rounding leaves opposite places exact mirror images.
    target = round(place * room) if place <= 0.5 else room - round((1 - place) * room)
    cut = (moment.first - target) % video.clips
    pieces = (video._replace(first=cut), video._replace(stop=cut))
    return Edit(tuple(piece for piece in pieces if piece.clips), target - moment.first)


def pad(video: Piece, other: Piece, clips: int) -> Edit:
    """Put so many clips of another video before this one."""
    return Edit((*_fitted(other, clips), video), clips)


def swap(video: Piece, other: Piece) -> Edit:
    """Replace the video with another of the same length, and leave the label where it is."""
    return Edit(_fitted(other, video.clips), 0)


def _fitted(video: Piece, clips: int) -> tuple[Piece, ...]:
    """The video, cut short or played again until it has this length."""
    return tuple(video._replace(stop=min(video.clips, clips - done)) for done in range(0, clips, video.clips))

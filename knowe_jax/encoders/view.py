"""How large an encoder sees an image, and how much of it. Every such choice is made here.

**Size, crop and mirroring.** The table gives the change in `parent-first`'s average / last-session
accuracy with `dinov2-small`. It holds out 5 of each class's 16 training images, in two folds of
five seeds. Half a point is noise.

| Variant | Groceries, from 224 px | CIFAR-100, from 112 px | Time |
|---|---|---|---|
| 308 px | +1.9 / +3.6 | not run | 2× |
| `--mirror` | +0.1 / +0.8 | +1.3 / +1.6 | 2× |
| No centre crop (`encoder.crop`) | −0.9 / −0.7 | | |

Many grocery photos are near-duplicates. On a harder split, by overall colour, 308 px gains 3.2 /
6.0 and mirroring 0.5 / 0.7. Augmenting only the training photos gains at most 0.6 points, so it is
not offered.

**Long photos.** The table gives nearest-mean accuracy on 100 grocery photos, each placed along a
grey 4:1 strip, with `dinov2-small` at 224 px and 3 photos of each of 25 products. Differences under
about 10 points are noise.

| Long photos are | Cropped | Squashed | Padded to a square |
|---|---|---|---|
| Taught from such strips | 34% | 62% | 65% |
| Taught from ordinary photos | 39% | 42% | 31% |

Shape matters more to `resnet18`. Taught 50 products from 5 ordinary photos each, it scores 72.5% on
200 ordinary photos. On strips of those, it scores 13.5% squashed and 28.5% cropped.

308 px is the default of `new`, `fit` and the config `photos`.
"""

from dataclasses import dataclass, replace
from typing import Self

from knowe_jax.config.schema import Config
from knowe_jax.encoders.catalogue import PUBLISHED, needs_pretraining
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.errors import InputError

_SMALLEST = 16  # ResNet-12 halves its maps four times.
_LARGEST = 1024
_FOR_PRETRAINING = 64  # On images of many sizes.
_LONG = 1.9  # Above 16:9, so that a camera's usual shapes keep the more accurate crop.


@dataclass(frozen=True)
class View:
    """Changes to an `Encoder`. Zero or false keeps the encoder's own, or the data's."""

    size: int = 0
    crop: float = 0.0
    mirror: bool = False
    whole_from: float = 0.0
    texture: bool = False

    @classmethod
    def of_run(cls, config: Config) -> Self:
        """`encoder.*` is for ready encoders, so that one config also serves for pretraining."""
        data, encoder = config.data, config.encoder
        if 0 < data.image_size < _SMALLEST:
            raise InputError(f"Set data.image_size to at least {_SMALLEST}, not {data.image_size}.")
        if needs_pretraining(encoder):
            return cls(data.image_size, data.crop)
        is_resized = any(not PUBLISHED[x].keeps_size for x in _published_in(encoder.name))
        size = data.image_size or (encoder.image_size if is_resized else 0)
        return cls(size, encoder.crop, encoder.mirror, texture=encoder.texture)

    @classmethod
    def of_model(cls, encoder: str, size: int | None, mirror: bool, of_photos: bool) -> Self:
        """Embeddings made elsewhere were most likely made at the encoder's own size."""
        if not size and of_photos:
            sizes = (PUBLISHED[x].photo_sizes.get(x, 0) for x in _published_in(encoder))
            size = max(sizes, default=0)
        return cls(size or 0, mirror=mirror, whole_from=_LONG if of_photos else 0.0)

    def pretraining_size(self, own: tuple[int, int] | None) -> int:
        """Return the side to bring images to, or 0 to keep their `own` height and width."""
        if own and not self.size and min(own) < _SMALLEST:
            raise InputError(
                f"The images are {own[1]}×{own[0]} pixels, and the encoders need "
                f"{_SMALLEST}×{_SMALLEST}. Set data.image_size."
            )
        return self.size or (0 if own else _FOR_PRETRAINING)

    def applied_to(self, own: Preprocessing) -> Preprocessing:
        if self.size and not _SMALLEST <= self.size <= _LARGEST:
            raise InputError(
                f"The image size must be from {_SMALLEST} to {_LARGEST}, not {self.size}."
            )
        return replace(
            own,
            height=self.size or own.height,
            width=self.size or own.width,
            crop=self.crop or own.crop,
            mirror=self.mirror or own.mirror,
            # An encoder that sees every picture whole goes on doing so.
            whole_from=own.whole_from or self.whole_from,
        )


def _published_in(name: str) -> list[str]:
    return [part for part in name.split("+") if part in PUBLISHED]

"""How large an encoder sees an image, and how much of it. Every such choice is made here."""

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

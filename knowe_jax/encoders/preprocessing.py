"""From a picture of any size to a network's input."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    import jax

    from knowe_jax.numerics import Array

_LONGEST = 8  # Aspect ratio.


@dataclass(frozen=True)
class Preprocessing:
    """The images that a network expects.

    Attributes:
        mean, std: for each channel, of values in [0, 1].
        crop: the share of the shorter side that is kept, around the centre.
        round_offsets: whether the crop's corner is rounded, as by timm, or floored.
        mirror: whether features are the mean of an image's and its mirror image's.
        whole_from: the ratio of the longer side to the shorter from which a picture is not
            cropped, but squashed whole. 1 is every picture, and 0 none.
        bicubic: whether it is squashed bicubically, or bilinearly.
    """

    height: int
    width: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    crop: float = 1.0
    round_offsets: bool = False
    mirror: bool = False
    whole_from: float = 0.0
    bicubic: bool = False

    def prepare(self, image: Image.Image) -> np.ndarray:
        """Resize and crop to uint8 [height, width, channels], as the PyTorch originals do."""
        if self._is_seen_whole(image.size):
            resample = Image.Resampling.BICUBIC if self.bicubic else Image.Resampling.BILINEAR
            image = image.resize((self.width, self.height), resample)
        else:
            image = self._cropped(image)
        image = image.convert("RGB" if len(self.mean) == 3 else "L")
        return np.asarray(image).reshape(self.height, self.width, -1)

    def shares_seen(self, size: tuple[int, int]) -> np.ndarray:
        """Return the shares [2] of a picture's width and height that `prepare` keeps."""
        shares = np.divide((self.width, self.height), size)
        return np.ones(2) if self._is_seen_whole(size) else self.crop * shares / shares.max()

    def normalise(self, images: "Array", exact: bool = False) -> "jax.Array":
        """Map pixels [n, h, w, c] in [0, 255] to the network's input, float32 if `exact`."""
        import jax.numpy as jnp  # Here, since `prepare` also serves exported files.

        from knowe_jax.runtime.devices import compute_dtype

        mean, std = 255 * jnp.array(self.mean), 255 * jnp.array(self.std)
        return (jnp.subtract(images, mean) / std).astype(jnp.float32 if exact else compute_dtype())

    def _is_seen_whole(self, size: tuple[int, int]) -> bool:
        return bool(self.whole_from) and max(size) >= self.whole_from * min(size)

    def _cropped(self, image: Image.Image) -> Image.Image:
        if max(image.size) > _LONGEST * min(image.size):  # It would be huge once enlarged.
            image = self._centre(image, np.minimum(image.size, _LONGEST * min(image.size)))
        wanted, size = np.array([self.width, self.height]), np.array(image.size)
        scale = (np.floor(wanted / self.crop + 1e-6) / size).max()
        resized = np.floor(size * scale + 1e-6).astype(int)
        image = image.resize(tuple(resized.tolist()), Image.Resampling.BICUBIC)
        return self._centre(image, wanted)

    def _centre(self, image: Image.Image, size: np.ndarray) -> Image.Image:
        left, top = (np.round if self.round_offsets else np.floor)((image.size - size) / 2)
        return image.crop((left, top, left + size[0], top + size[1]))


IMAGENET = Preprocessing(224, 224, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))

"""Pixels in the layouts and ranges that NumPy, OpenCV, PyTorch and JAX programs hand out."""

import numpy as np

from knowe_jax.data.photos.pictures.depth import eight_bits
from knowe_jax.errors import InputError
from knowe_jax.runtime.progress import log

_USUAL_CHANNELS = (1, 3, 4)
_ROUNDING = 0.01  # How far floats may stray from their range, as a share of it.
_MOST_NORMALISED = 4  # White is 2.64 under ImageNet's mean and deviation.


def pictures_in(array: np.ndarray) -> list[np.ndarray]:
    """Split one picture or a batch, in any layout, into uint8 pictures [h, w] or [h, w, c].

    A batch has one range of values, so that a dark picture stays as dark as it was.
    """
    if array.ndim not in (2, 3, 4) or not array.size:
        raise _wrong_shape(array)
    if array.ndim == 4:
        return list(_as_bytes(_channels_last(array)))
    if array.ndim == 2 or array.shape[2] <= 4:
        return [one_picture(array)]
    if 4 * array.shape[2] < min(array.shape[:2]) and array.shape[2] < 16:
        raise InputError(
            f"An array of shape {list(array.shape)} may be one picture of {array.shape[2]} "
            "channels or many thin ones. Choose three channels, or give a list of pictures."
        )
    planes = _as_bytes(array)
    if len(planes) in (3, 4):
        if _show_one_scene(planes[:3]):
            return [np.moveaxis(planes, 0, -1)]
        log.warning(
            "An array of shape %s is taken for %d grey pictures, since its planes differ. Give "
            "array[None] for one colour picture, or array[..., None] for grey ones.",
            list(array.shape),
            len(planes),
        )
    return list(planes)


def one_picture(array: np.ndarray) -> np.ndarray:
    """Return uint8 [h, w] or [h, w, c], of an array that is known to be one picture."""
    if array.ndim not in (2, 3) or not array.size:
        raise _wrong_shape(array)
    return _as_bytes(array if array.ndim == 2 else _channels_last(array))


def _channels_last(array: np.ndarray) -> np.ndarray:
    """Bring [..., h, w, c] or [..., c, h, w] to the former, which wins if both fit."""
    for channels in (_USUAL_CHANNELS, (2,)):
        if array.shape[-1] in channels:
            return array
        if array.shape[-3] in channels:
            return np.moveaxis(array, -3, -1)
    raise _wrong_shape(array)


def _show_one_scene(planes: np.ndarray) -> bool:
    """Whether uint8 planes [3, h, w] have their edges in the same places, as colours do."""
    rows = planes[:, :: max(1, planes.shape[1] // 128)].astype(np.float32)
    edges = np.diff(rows).reshape(3, -1)
    sizes = np.linalg.norm(edges, axis=1)
    edges = edges[sizes > 0] / sizes[sizes > 0, None]  # A flat plane tells nothing.
    agreement = np.abs(edges @ edges.T)[np.triu_indices(len(edges), 1)]
    return not agreement.size or bool(np.median(agreement) > 0.5)


def _as_bytes(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if array.dtype.kind not in "iufb":
        raise InputError(f"An image array must hold real numbers, not {array.dtype}.")
    low, high = float(array.min()), float(array.max())
    if array.dtype.kind in "iu":
        if low >= 0 and high < 2**16:
            return eight_bits(array) if high > 255 else array.astype(np.uint8)
        raise InputError(
            f"An image array of {array.dtype} must lie between 0 and 65535, not {low:.0f} and "
            f"{high:.0f}. Scale it to 0 to 255."
        )
    if not np.isfinite([low, high]).all():
        raise InputError("An image array holds NaN or infinity. Replace them, as nan_to_num does.")
    white = 255 if high > _MOST_NORMALISED else 1
    if low < -_ROUNDING * white or high > (1 + _ROUNDING) * white:
        raise InputError(
            f"An image array of floats must lie between 0 and 1, or 0 and 255, not {low:.3g} and "
            f"{high:.3g}. If it is normalised, give the pixels from before that step; otherwise "
            "scale or clip it."
        )
    return np.rint(array * (255 / white)).clip(0, 255).astype(np.uint8)


def _wrong_shape(array: np.ndarray) -> InputError:
    return InputError(
        "An image array must be [height, width], with 1 to 4 channels last or first, or a batch of "
        f"such, not {list(array.shape)}."
    )

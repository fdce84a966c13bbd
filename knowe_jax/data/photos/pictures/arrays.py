"""Pixels in the layouts and ranges that NumPy, OpenCV, PyTorch and JAX programs hand out."""

import numpy as np

from knowe_jax.data.photos.pictures.ranges import MOST_NORMALISED, ROUNDING, opacity
from knowe_jax.data.photos.pictures.samples import Extent, Samples
from knowe_jax.errors import InputError
from knowe_jax.runtime.progress import log

_USUAL_CHANNELS = (1, 3, 4)


def pictures_in(array: np.ndarray) -> list[np.ndarray | Samples]:
    """Split one picture or a batch, in any layout, into uint8 pictures [h, w, c] or deep ones."""
    if array.ndim not in (2, 3, 4) or not array.size:
        raise _wrong_shape(array)
    if array.ndim == 4:
        return _pictures(_channels_last(array))
    if array.ndim == 2 or array.shape[2] <= 4:
        return [one_picture(array)]
    if 4 * array.shape[2] < min(array.shape[:2]) and array.shape[2] < 16:
        raise InputError(
            f"An array of shape {list(array.shape)} may be one picture of {array.shape[2]} "
            "channels or many thin ones. Choose three channels, or give a list of pictures."
        )
    planes = _pictures(array[..., None])
    if len(planes) in (3, 4):
        if _show_one_scene(array[:3]):
            return _pictures(np.moveaxis(array, 0, -1)[None])
        log.warning(
            "An array of shape %s is taken for %d grey pictures, since its planes differ. Give "
            "array[None] for one colour picture, or array[..., None] for grey ones.",
            list(array.shape),
            len(planes),
        )
    return planes


def one_picture(array: np.ndarray) -> np.ndarray | Samples:
    """Return uint8 [h, w, c] or a deep picture, of an array that is known to be one picture."""
    if array.ndim not in (2, 3) or not array.size:
        raise _wrong_shape(array)
    return _pictures((array[..., None] if array.ndim == 2 else _channels_last(array))[None])[0]


def _channels_last(array: np.ndarray) -> np.ndarray:
    """Bring [..., h, w, c] or [..., c, h, w] to the former, which wins if both fit."""
    for channels in (_USUAL_CHANNELS, (2,)):
        if array.shape[-1] in channels:
            return array
        if array.shape[-3] in channels:
            return np.moveaxis(array, -3, -1)
    raise _wrong_shape(array)


def _show_one_scene(planes: np.ndarray) -> bool:
    """Whether planes [3, h, w] have their edges in the same places, as colours do."""
    rows = planes[:, :: max(1, planes.shape[1] // 128)].astype(float)
    edges = np.diff(rows).reshape(3, -1)
    sizes = np.linalg.norm(edges, axis=1)
    edges = edges[sizes > 0] / sizes[sizes > 0, None]  # A flat plane tells nothing.
    agreement = np.abs(edges @ edges.T)[np.triu_indices(len(edges), 1)]
    return not agreement.size or bool(np.median(agreement) > 0.5)


def _pictures(batch: np.ndarray) -> list[np.ndarray | Samples]:
    """Split [n, h, w, c]. Its type says whether it is deep: a dark frame has small numbers too."""
    if batch.dtype in (np.uint8, np.bool_):
        return list(batch if batch.dtype == np.uint8 else batch * np.uint8(255))
    if batch.dtype.name == "bfloat16":
        batch = batch.astype(np.float32)
    if batch.dtype.kind not in "iuf":
        raise InputError(f"An image array must hold real numbers, not {batch.dtype}.")
    if is_float := batch.dtype.kind == "f":
        _check_floats(float(batch.min()), float(batch.max()))
    has_alpha = batch.shape[3] in (2, 4)
    colours = batch[..., :-1] if has_alpha else batch
    extent = Extent(float(colours.min()), float(colours.max()), is_float)
    return [
        Samples(values, opacity(whole[..., -1]) if has_alpha else None, "array", extent)
        for values, whole in zip(colours, batch, strict=True)
    ]


def _check_floats(low: float, high: float) -> None:
    if not np.isfinite([low, high]).all():
        raise InputError("An image array holds NaN or infinity. Replace them, as nan_to_num does.")
    white = max(255, high) if high > MOST_NORMALISED else 1
    if low < -ROUNDING * white or high > (1 + ROUNDING) * white:
        raise InputError(
            f"An image array of floats from {low:.3g} to {high:.3g} looks normalised. Give the "
            "pixels from before that step. If these are a grey picture's own samples, give it as "
            "PIL.Image.fromarray(array)."
        )


def _wrong_shape(array: np.ndarray) -> InputError:
    return InputError(
        "An image array must be [height, width], with 1 to 4 channels last or first, or a batch of "
        f"such, not {list(array.shape)}."
    )

"""What a program needs to know beside the graph. `docs/using/export.md` describes each key."""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.detection.closer import Usual
from knowe_jax.detection.departures import Gaussian, Normal
from knowe_jax.encoders.preprocessing import _LONGEST, Preprocessing
from knowe_jax.storage.files import Json

if TYPE_CHECKING:
    from knowe_jax.encoders.encoder import Encoder

FORMAT = 1

_SUMMARY = {"format", "classes", "encoder", "resizing", "range", "earlier_rule", "finding"}


def metadata(
    classes: Sequence[Sequence[str]], encoder: "Encoder | None", scale: Scale | None = None
) -> dict[str, str]:
    about = {"format": str(FORMAT), "classes": json.dumps([list(x) for x in classes])}
    if encoder is None:
        return about
    about |= {name: json.dumps(x) for name, x in scale.stored().items()} if scale else {}
    resizing = json.dumps(_resizing(encoder.preprocessing))
    return about | {"encoder": encoder.settings.name, "resizing": resizing}


def finder_metadata(graph: bytes, threshold: float, usual: Usual) -> dict[str, str]:
    """The finder is a graph of its own, so that the file's inputs and outputs stay the same."""
    finding = {"threshold": threshold} | usual._asdict()
    return {"finder": base64.b64encode(graph).decode(), "finding": json.dumps(finding)}


class Product(NamedTuple):
    """`is_boxed` if objects may be of its class too."""

    lineage: tuple[str, ...]
    photos: int
    is_boxed: bool
    normal: Normal | None


def inspector_metadata(graph: bytes, products: Sequence[Product]) -> dict[str, str]:
    def stored(normal: Normal) -> Json:
        arrays = normal.gaussian._asdict() | {"usual": normal.usual, "spread": normal.spread}
        encoded = {
            x: base64.b64encode(y.astype("<f4").tobytes()).decode() for x, y in arrays.items()
        }
        return {"zoom": normal.zoom} | encoded

    listed = [x._asdict() | {"normal": x.normal and stored(x.normal)} for x in products]
    return {"inspector": base64.b64encode(graph).decode(), "products": json.dumps(listed)}


def summary_of(about: Mapping[str, str]) -> Json:
    """Return the metadata as one value, without the graphs and arrays that it holds in Base64."""
    return {
        name: text if name == "encoder" else json.loads(text)
        for name, text in sorted(about.items())
        if name in _SUMMARY
    }


def products_in(about: Mapping[str, str]) -> list[Product]:
    def normal(stored: Json) -> Normal:
        names = "mean", "whitening", "usual", "spread"
        mean, whitening, *rest = (np.frombuffer(base64.b64decode(stored[x]), "<f4") for x in names)
        return Normal(stored["zoom"], Gaussian(mean, whitening.reshape(len(mean), -1)), *rest)

    return [
        Product(
            tuple(x["lineage"]), x["photos"], x["is_boxed"], x["normal"] and normal(x["normal"])
        )
        for x in json.loads(about.get("products", "[]"))
    ]


def preprocessing_in(about: Mapping[str, str]) -> Preprocessing:
    """Only for `prepare`: the graph does the normalising."""
    rule = json.loads(about["resizing"])
    (width, height), channels = rule["size"], len(rule["mode"])
    return Preprocessing(
        height,
        width,
        mean=(0,) * channels,
        std=(1,) * channels,
        crop=max(rule["size"]) / max(rule["cover"]),
        round_offsets=rule["corner"] == "round",
        whole_from=rule["whole_from"] or 0,
        bicubic=rule["whole_filter"] == "BICUBIC",
    )


def _resizing(shape: Preprocessing) -> Json:
    """State all that `Preprocessing.prepare` does."""
    return {
        "size": [shape.width, shape.height],
        "mode": "RGB" if len(shape.mean) == 3 else "L",
        "whole_from": shape.whole_from or None,
        "whole_filter": "BICUBIC" if shape.bicubic else "BILINEAR",
        "longest": _LONGEST,
        "cover": [math.floor(side / shape.crop + 1e-6) for side in (shape.width, shape.height)],
        "filter": "BICUBIC",
        "corner": "round" if shape.round_offsets else "floor",
    }

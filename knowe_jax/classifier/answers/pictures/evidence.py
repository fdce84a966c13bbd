"""The evidence for an answer, as heat over its photo."""

import numpy as np
from PIL import Image, ImageDraw

from knowe_jax.classifier.answers.pictures import heat
from knowe_jax.classifier.answers.pictures.sheets import enlarged, font_of, shortened
from knowe_jax.taxonomy import Label


def as_heat(evidence: np.ndarray) -> np.ndarray:
    """The strongest for the answer is red. What speaks against it stays clear."""
    return evidence / max(np.quantile(evidence, 0.995), 1e-12)


def evidence_sheet(
    image: Image.Image, evidence: np.ndarray, answer: Label, rival: Label
) -> Image.Image:
    """The photo beside its heat map, under a caption."""
    photo = enlarged(image)
    unit, font = max(photo.size) // 100, font_of(3 * max(photo.size) // 100)
    caption = f"Red speaks for {shortened(answer)},\nand against {shortened(rival)}."
    width = max(
        2 * photo.width + unit, *(int(font.getlength(x)) + 2 * unit for x in caption.splitlines())
    )
    sheet = Image.new("RGB", (width, photo.height + 10 * unit), "white")
    sheet.paste(photo, (0, 10 * unit))
    sheet.paste(heat.heated(photo, as_heat(evidence)), (photo.width + unit, 10 * unit))
    ImageDraw.Draw(sheet).multiline_text((unit, unit), caption, "black", font)
    return sheet

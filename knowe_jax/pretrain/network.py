"""The backbone with the projector and the classifier that only pretraining uses."""

import flax.linen as nn
import jax

from knowe_jax.encoders.layers.convolutional import Training

# PyTorch's default, uniform in ±1/√fan_in.
_KERNEL_INIT = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class PretrainNetwork(nn.Module):
    """The projector's hidden layer has `width` units, or with 0 as many as the backbone gives.

    A `projection_dim` of 0 leaves the projector out, so that the features are the projections.
    """

    backbone: nn.Module
    projection_dim: int
    classes: int
    width: int = 0

    @nn.compact
    def __call__(
        self, images: jax.Array, training: Training | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """Map images [n, h, w, c] to projections [n, projection_dim] and logits [n, classes]."""
        features = self.backbone(images, training)
        classify = nn.Dense(self.classes, kernel_init=_KERNEL_INIT, name="classifier")
        if not self.projection_dim:
            return features, classify(features)
        width = self.width or features.shape[-1]
        hidden = nn.Dense(width, kernel_init=_KERNEL_INIT, name="hidden")(features)
        project = nn.Dense(self.projection_dim, kernel_init=_KERNEL_INIT, name="projection")
        projections = project(nn.relu(hidden))
        return projections, classify(nn.relu(projections))

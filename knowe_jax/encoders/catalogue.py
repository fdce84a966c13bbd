"""The encoders, by name. A new family is one module in `networks/` and its place in `FAMILIES`."""

import flax.linen as nn

from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.networks import dinov2, joined, narrow, resnet, resnet9, resnet12
from knowe_jax.encoders.siglip import network as siglip
from knowe_jax.errors import unknown

FAMILIES = tuple(x.FAMILY for x in (dinov2, narrow, resnet9, resnet12, resnet, siglip))

_FAMILY_OF = {name: family for family in FAMILIES for name in family.networks}
TRAINABLE = tuple(name for name, family in _FAMILY_OF.items() if family.is_trainable)
PUBLISHED = {name: x.published for x in FAMILIES if x.published for name in x.published.sources}


def build_network(settings: EncoderSettings) -> nn.Module:
    if isinstance(settings, siglip.Tower):
        return siglip.ImageTower(settings)
    if isinstance(settings, joined.Joined):
        return joined.SideBySide(settings)
    if settings.name not in _FAMILY_OF:
        raise unknown("encoder", settings.name, _FAMILY_OF)
    return _FAMILY_OF[settings.name].networks[settings.name](settings)


def needs_pretraining(settings: EncoderSettings) -> bool:
    return settings.name in TRAINABLE and not (settings.pretrained and settings.name in PUBLISHED)

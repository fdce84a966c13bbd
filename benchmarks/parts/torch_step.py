"""The baseline of `train_step.py` on a CPU: the same ANCOR step in PyTorch, written for speed.

It is given every saving that does not need its own convolution: crops as two small products, the
activation after pooling, fused optimiser and moving average, and a class's keys normalised once.
"""

import copy
import math

import torch
from torch import nn
from torch.nn import functional

from knowe_jax.config.schema import PretrainSettings

WIDTHS, SLOPE, DROP_RATE, RAMP_STEPS = (64, 160, 320, 640), 0.1, 0.1, 40_000


def convolution(before: int, after: int, size: int) -> list[nn.Module]:
    return [nn.Conv2d(before, after, size, padding=size // 2, bias=False), nn.BatchNorm2d(after)]


class Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.shortcut = nn.Sequential(*convolution(before, after, 1))
        self.path = nn.Sequential(
            *convolution(before, after, 3),
            nn.LeakyReLU(SLOPE, inplace=True),
            *convolution(after, after, 3),
            nn.LeakyReLU(SLOPE, inplace=True),
            *convolution(after, after, 3),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        pooled = functional.max_pool2d(self.path(x).add_(self.shortcut(x)), 2)
        return functional.leaky_relu(pooled, SLOPE)


def drop_blocks(x: torch.Tensor, rate: torch.Tensor | float, size: int = 2) -> torch.Tensor:
    count, channels, height, width = x.shape
    corners = (height - size + 1, width - size + 1)
    chance = rate / size**2 * height * width / math.prod(corners)
    seeds = (torch.rand(count, channels, *corners, device=x.device) < chance).float()
    kept = 1 - functional.max_pool2d(functional.pad(seeds, [size - 1] * 4), size, stride=1)
    return x * (kept * kept.numel() / kept.sum()).to(x.dtype)


class Network(nn.Module):
    def __init__(self, dim: int, classes: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(map(Block, (3, *WIDTHS), WIDTHS))
        self.projector = nn.Sequential(nn.Linear(640, 640), nn.ReLU(), nn.Linear(640, dim))
        self.classifier = nn.Linear(dim, classes)

    def forward(self, x: torch.Tensor, rate: torch.Tensor | float) -> torch.Tensor:
        for stage, block in enumerate(self.blocks):
            x = (
                functional.dropout(block(x), DROP_RATE)
                if stage < 2
                else drop_blocks(block(x), rate)
            )
        return self.projector(x.mean((2, 3)))


class TorchStep:
    """Call it with uint8 images [n, 32, 32, 3] and coarse labels [n]. Its queue starts full."""

    def __init__(self, settings: PretrainSettings, classes: int, memory_format: str) -> None:
        self.settings, self.steps, self.format = settings, 0, getattr(torch, memory_format)
        self.network = Network(settings.projection_dim, classes).to(memory_format=self.format)
        self.key_network = copy.deepcopy(self.network).requires_grad_(False)
        self.queue = torch.randn(classes, settings.queue_size, settings.projection_dim)
        self.queue, self.cursors = functional.normalize(self.queue, dim=-1), [0] * classes
        self.optimiser = torch.optim.SGD(
            self.network.parameters(),
            settings.learning_rate,
            settings.momentum,
            weight_decay=settings.weight_decay,
            fused=True,
        )

    def __call__(self, images: torch.Tensor, labels: torch.Tensor) -> float:
        settings, unit = self.settings, functional.normalize
        with torch.no_grad():
            pairs = (list(network.parameters()) for network in (self.key_network, self.network))
            torch._foreach_lerp_(*pairs, 1 - settings.key_momentum)
            keys = torch.empty(len(labels), settings.projection_dim)
            for rows in torch.randperm(len(labels)).chunk(settings.key_groups):
                keys[rows] = unit(self.encode(self.key_network, images[rows]))
            centres = unit(self.network.classifier.weight)

        projections = self.encode(self.network, images)
        loss = functional.cross_entropy(self.network.classifier(projections.relu()), labels)
        queries = unit(unit(projections) - centres[labels]) / settings.temperature
        positives = (queries * unit(keys - centres[labels])).sum(1, keepdim=True)
        for label in labels.unique().tolist():
            own = labels == label
            negatives = queries[own] @ unit(self.queue[label] - centres[label]).T
            logits = torch.cat([positives[own], negatives], dim=1)
            loss = loss - logits.log_softmax(1)[:, 0].sum() / len(labels)
            slots = (self.cursors[label] + torch.arange(int(own.sum()))) % settings.queue_size
            self.queue[label, slots], self.cursors[label] = keys[own], int(slots[-1]) + 1

        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.steps += 1
        return loss.item()

    def encode(self, network: Network, images: torch.Tensor) -> torch.Tensor:
        rate = DROP_RATE * min(self.steps / RAMP_STEPS, 1)
        return network(view(images, self.settings.min_crop_area, self.format), rate)


def view(images: torch.Tensor, min_area: float, memory_format: torch.memory_format) -> torch.Tensor:
    (count, side), device = images.shape[:2], images.device
    draws = torch.rand(3, count, device=device)
    area, aspect = min_area + (1 - min_area) * draws[0], (4 / 3) ** (2 * draws[1] - 1)
    sizes = side * torch.stack([area / aspect, area * aspect]).sqrt().clamp(max=1)[..., None]
    pixels = torch.arange(side, device=device)
    centres = torch.rand_like(sizes) * (side - sizes) + (pixels + 0.5) * sizes / side - 0.5
    rows, columns = (1 - (centres.clamp(0, side - 1)[..., None] - pixels).abs()).clamp(min=0)
    columns = torch.where(draws[2, :, None, None] < 0.5, columns.flip(1), columns)
    planes = rows[:, None] @ images.permute(0, 3, 1, 2).float() @ columns[:, None].mT
    return ((planes - 128) / 64).contiguous(memory_format=memory_format)

"""The baseline of `train_step.py` on a GPU: the same ANCOR step in PyTorch, tuned for one.

Activations are bfloat16 and channels last. All shapes are fixed and nothing returns to the host, so
`torch.compile` takes the whole forward pass as one graph, and replays it and its gradient as CUDA
graphs. Keys are normalised over the whole batch, which spares it the groups that we pay for.
"""

import copy

import torch
from parts.torch_step import DROP_RATE, RAMP_STEPS, Network, view
from torch.nn import functional

from knowe_jax.config.schema import PretrainSettings


class TorchGraphStep:
    """It holds uint8 images [size, 32, 32, 3] and their coarse labels. Its queue starts full."""

    def __init__(
        self, settings: PretrainSettings, classes: int, images: torch.Tensor, labels: torch.Tensor
    ) -> None:
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")
        self.settings, self.images, self.labels, self.steps = settings, images, labels, 0
        device, dim = images.device, settings.projection_dim
        self.network = Network(dim, classes).to(device, memory_format=torch.channels_last)
        self.key_network = copy.deepcopy(self.network).requires_grad_(False)
        self.queue = torch.randn(classes, settings.queue_size, dim, device=device)
        self.queue = functional.normalize(self.queue, dim=-1)
        self.cursors = torch.zeros(classes, dtype=torch.long, device=device)
        self.rate = torch.zeros((), device=device)
        for tensor in (images, labels, self.queue, self.rate):  # Or each replay would copy them.
            torch._dynamo.mark_static_address(tensor)
        self.optimiser = torch.optim.SGD(
            self.network.parameters(),
            settings.learning_rate,
            settings.momentum,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        mode = "reduce-overhead" if images.is_cuda else None
        self.compiled_loss = torch.compile(self.loss, fullgraph=True, mode=mode)
        self.compiled_push = torch.compile(self.push, fullgraph=True)
        self.pairs = [list(x.parameters()) for x in (self.key_network, self.network)]

    def __call__(self) -> None:
        torch.compiler.cudagraph_mark_step_begin()
        self.optimiser.zero_grad()
        self.rate.fill_(DROP_RATE * min(self.steps / RAMP_STEPS, 1))
        with torch.no_grad():
            torch._foreach_lerp_(*self.pairs, 1 - self.settings.key_momentum)
        loss, keys, labels = self.compiled_loss()
        loss.backward()
        self.optimiser.step()
        self.compiled_push(keys, labels)
        self.steps += 1

    def loss(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Returns the loss of a random batch, its keys [n, dim] and its labels [n]."""
        settings, unit, device = self.settings, functional.normalize, self.images.device
        rows = torch.randint(len(self.labels), (settings.batch_size,), device=device)
        images, labels = self.images[rows], self.labels[rows]
        first, second = (view(images, settings.min_crop_area, torch.channels_last) for _ in "ab")
        with torch.autocast(device.type, torch.bfloat16):
            projections = self.network(first, self.rate).float()
            with torch.no_grad():
                keys = unit(self.key_network(second, self.rate).float())
        centres = unit(self.network.classifier.weight.detach())
        queries = unit(unit(projections) - centres[labels]) / settings.temperature
        positives = (queries * unit(keys - centres[labels])).sum(1, keepdim=True)
        queued = unit(self.queue - centres[:, None], dim=-1)
        products = torch.einsum("nd,csd->ncs", queries, queued)
        negatives = products[torch.arange(len(labels), device=device), labels]
        contrast = -torch.cat([positives, negatives], dim=1).log_softmax(1)[:, 0].mean()
        coarse = functional.cross_entropy(self.network.classifier(projections.relu()), labels)
        return contrast + coarse, keys, labels

    def push(self, keys: torch.Tensor, labels: torch.Tensor) -> None:
        members = (labels[:, None] == torch.arange(len(self.cursors), device=labels.device)).long()
        ranks = (members.cumsum(0) * members).sum(1) - 1
        self.queue[labels, (self.cursors[labels] + ranks) % self.settings.queue_size] = keys
        self.cursors += members.sum(0)

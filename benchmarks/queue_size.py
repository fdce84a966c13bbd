"""Time the contrastive loss and its gradient for several queue sizes, at CIFAR-100's shapes.

python benchmarks/queue_size.py
"""

import json
import time

import jax
import numpy as np

from knowe_jax.allocator import keep_freed_memory
from knowe_jax.pretrain.losses import ancor_loss
from knowe_jax.pretrain.queue import Queue

BATCH, CLASSES, DIM = 128, 20, 128


def milliseconds(slots: int) -> int:
    vectors = np.random.default_rng(0).normal(size=(BATCH, DIM)).astype(np.float32)
    labels = np.arange(BATCH) % CLASSES
    arguments = (vectors, vectors, Queue.empty(CLASSES, slots, DIM), labels, vectors[:CLASSES], 0.2)
    loss, seconds = jax.jit(jax.value_and_grad(ancor_loss)), []
    for _ in range(4):
        start = time.perf_counter()
        jax.block_until_ready(loss(*arguments))
        seconds.append(time.perf_counter() - start)
    return round(1000 * min(seconds))


if __name__ == "__main__":
    keep_freed_memory()
    print(json.dumps({slots: milliseconds(slots) for slots in (512, 2048, 8192, 65_536)}))

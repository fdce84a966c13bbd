"""The peer of `find.py`, for any release: it learns a manifest, and then prints the seconds that it
takes to find and name the objects of each line of photos that it reads."""

import json
import logging
import sys
import time

from knowe_jax.runtime.allocator import keep_freed_memory

keep_freed_memory()  # As the command does.

from knowe_jax import Classifier  # noqa: E402

if __name__ == "__main__":
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)
    for line in sys.stdin:
        if isinstance(given := json.loads(line), str):
            model, given = Classifier.new(given), []
        start = time.perf_counter()
        given and model.find(given)
        print(time.perf_counter() - start, flush=True)

import sys

from knowe_jax.main import main

sys.exit(main())

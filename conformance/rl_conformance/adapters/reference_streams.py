"""The path under which release 0.1.0 showed this example. It is the module `reference.streams`."""

import sys

from rl_conformance.adapters.reference import streams

sys.modules[__name__] = streams

"""A command in a process that meets a fault at an exact point."""

import gc
import importlib
import os
import resource
import signal as signals
import sys

from grod.cli import main

# Imported once by the fork server. Its own list would pass over a name that has gone stale.
for name in [
    *("grod.operations", "grod.training.fitting", "grod.storage.saved", "grod.ridge"),
    *("sklearn.linear_model", "torch._dynamo", "transformers.models.bert.modeling_bert"),
    *("transformers.models.auto.tokenization_auto", "transformers.models.auto.modeling_auto"),
]:
    importlib.import_module(name)


def run_until_fault(arguments, log, where=None, calls=0, signal=None, file_size_limit=None):
    """Send ourselves `signal` just after the function `where` has returned `calls` times."""
    gc.freeze()  # A full collection would copy the fork server's memory.
    # A shell's background job inherits an ignored SIGINT.
    signals.signal(signals.SIGINT, signals.default_int_handler)
    if where is not None:
        module, _, path = where.partition(":")
        *owners, name = path.split(".")
        owner = importlib.import_module(module)
        for attribute in owners:
            owner = getattr(owner, attribute)
        original, left = getattr(owner, name), iter(range(calls - 1, -(10**9), -1))

        def faulty(*args, **kwargs):
            result = original(*args, **kwargs)
            if next(left) == 0:
                os.kill(os.getpid(), signal)
            return result

        setattr(owner, name, faulty)
    if file_size_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    with open(log, "w", buffering=1) as sys.stderr:
        main(arguments)

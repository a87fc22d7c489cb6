"""Disables clipping by patching the package, which has no such setting because its exports require clipping."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np

from gnmt_tf import GNMT

DISABLED_BOUND = 80.0  # exceeds every state and logit, and exp(80) is finite in float32
PATCHES = {
    "gnmt_tf.graph.search.shortlist.LOGIT_BOUND": DISABLED_BOUND,
    "gnmt_tf.model.gnmt.LOGIT_BOUND": DISABLED_BOUND,
    "gnmt_tf.model.losses.LOGIT_BOUND": DISABLED_BOUND,
    "gnmt_tf.model.layer_options.INFERENCE_DELTA": DISABLED_BOUND,
    "gnmt_tf.training.schedules.compute_delta": lambda *_: DISABLED_BOUND,
}


def check_patch_targets() -> None:
    """Import every target in `PATCHES`. Raise `RuntimeError` if one does not exist."""
    for target in PATCHES:
        try:
            resolve_name(target)
        except (ImportError, AttributeError) as error:
            raise RuntimeError(f"The patch target {target} does not exist. Update PATCHES in {__file__}.") from error


@contextmanager
def disable_clipping() -> Iterator[None]:
    check_patch_targets()  # a module that is first imported under a patch would retain the patched value
    with ExitStack() as stack:
        for target, replacement in PATCHES.items():
            stack.enter_context(patch(target, replacement))
        yield


def check_clipping_disabled(model: GNMT) -> None:
    """Detect a patch whose target exists but is unused. `model` was trained and loaded in `disable_clipping`."""
    saturating_output = np.full((1, 1, model.settings.width), 1e6, np.float32)
    bounds = {
        "training delta": float(model.delta.numpy()),
        "inference delta": model.decoder.bottom.delta,
        "logit bound": float(np.abs(model.compute_logits(saturating_output)).max()),
    }
    for name, actual in bounds.items():
        if actual != DISABLED_BOUND:
            raise RuntimeError(f"The {name} is {actual}, expected {DISABLED_BOUND}. Update PATCHES in {__file__}.")

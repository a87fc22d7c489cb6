"""The `training` settings."""

from typing import Literal

from pydantic import Field

from gnmt_tf.config.section import Section
from gnmt_tf.metrics import BleuTokenizer


class TrainingSettings(Section):
    max_steps: int | None = Field(None, ge=1)
    """Train for this many steps. If `max_minutes` is null too, the count is derived from the corpus size."""
    max_minutes: float | None = Field(None, gt=0)
    """Train for about this long, from the command's start. The first steps are timed to convert it to steps."""
    patience: int | None = Field(None, ge=1)
    """Stop early after this many consecutive validations without improvement."""
    dev_interval: int | None = Field(None, ge=1)
    """Steps between validations. The default interval keeps them under a tenth of the training time."""
    seed: int = Field(1, ge=0, lt=2**31)
    """Seeds the initial weights, the order of batches and dropout."""
    batch_pieces: int = Field(2048, ge=16, le=1_000_000)
    """Pieces in a batch, counting the longer side of each pair."""
    optimizer: Literal["adamw", "sgd", "paper"] = "adamw"
    """`adamw` and plain `sgd` warm up, stay constant, then decay to zero. `paper` is Adam, then SGD, then halving."""
    learning_rate: float = Field(0.005, gt=0, le=10)
    """The peak learning rate. In the paper's schedule it is Adam's."""
    warmup_steps: int = Field(100, ge=1)
    """Steps over which the learning rate increases to its peak; at most a tenth of the run."""
    weight_decay: float = Field(0.05, ge=0, le=10)
    """Decoupled weight decay of the matrices, in Adam's steps only."""
    adam_steps: int = Field(60_000, ge=0)
    """The paper's schedule: steps of Adam before the switch to SGD."""
    sgd_rate: float = Field(0.5, gt=0, le=10)
    """The paper's schedule: SGD's initial learning rate."""
    halve_from: int = Field(1_200_000, ge=0)
    """The paper's schedule: steps before SGD's learning rate first halves."""
    halve_every: int = Field(200_000, ge=1)
    """The paper's schedule: steps between halvings."""
    initial_delta: float = Field(8.0, ge=1)
    """The initial clipping bound δ of cell states and residual sums. It anneals to 1, the bound at inference."""
    strategy: Literal["mirrored", "model_parallel", "multi_worker", "parameter_server", "tpu"] = "mirrored"
    """The distribution strategy. `mirrored` uses all of this machine's GPUs, or its CPU."""
    devices: int | None = Field(None, ge=1, le=64)
    """GPUs for `mirrored` and `model_parallel`; null for all. With no GPU, logical devices to split the CPU into."""
    micro_batches: int | None = Field(None, ge=1, le=1024)
    """Gradient accumulation: micro-batches for each replica and step. Null is 1, or the pipeline's device count."""
    peer_timeout: float = Field(600.0, gt=0, le=1e6)
    """Seconds to wait for the other processes of a cluster, to join or to finish a step, before stopping."""
    bleu_tokenizer: BleuTokenizer = "13a"
    """sacreBLEU's tokenizer for dev BLEU, selected from the target script. Use `none` for tokenized text."""

"""The `search` settings."""

from pydantic import Field

from gnmt_tf.config.section import Section
from gnmt_tf.limits import MAX_BEAM_SIZE


class SearchSettings(Section):
    beam_size: int = Field(4, ge=1, le=MAX_BEAM_SIZE)
    """Hypotheses kept at each step."""
    alpha: float = Field(1.0, ge=0, le=5)
    """The strength α of the length penalty. The paper has 0.2."""
    beta: float = Field(0.0, ge=0, le=5)
    """The strength β of the coverage penalty. The paper has 0.2."""
    prune_margin: float | None = Field(3.0, gt=0, le=1000)
    """Prune pieces and hypotheses that score more than this below the best; null disables pruning."""
    shortlist: bool = True
    """In exports, score only the pieces that are likely for each sentence. A run directory scores all pieces."""

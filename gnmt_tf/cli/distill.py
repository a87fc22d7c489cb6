from pathlib import Path


def distill(
    *,
    model: list[Path] | None = None,
    input: Path,
    output: Path,
    back_translate: bool = False,
    beam_size: int | None = None,
    encoding: str | None = None,
    threads: int | None = None,
) -> None:
    """Make training pairs by translating monolingual text with a teacher.

    Args:
        model: The teacher: a run directory, a SavedModel directory or a .tflite file. By default the bundled model.
            Repeat it with run directories for an ensemble.
        input: Text in the teacher's source language, one sentence per line. It may be compressed.
        output: A new directory, which gets pairs.jsonl. The same command resumes in it.
        back_translate: Make each translation the source of its pair, to train in the opposite direction of the teacher.
        beam_size: Hypotheses kept at each step. By default the model's setting.
        encoding: The encoding of input without a byte-order mark. By default UTF-8.
        threads: The number of threads for a .tflite file. By default one for each core.
    """
    from gnmt_tf.training.distill import distill

    distill(
        model, input, output, back_translate=back_translate, beam_size=beam_size, encoding=encoding, threads=threads
    )

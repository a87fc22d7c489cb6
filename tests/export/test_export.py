"""`export()`: verification, and what it may replace."""

import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from gnmt_tf import Translator, UserError
from gnmt_tf.export import flatbuffer
from gnmt_tf.export.export import export
from gnmt_tf.export.replacement import check_replaceable, write_export_atomically
from gnmt_tf.inference.model_info import get_model_info
from gnmt_tf.inference.translator import BUNDLED_MODEL
from gnmt_tf.model.saving import load_model

pytestmark = pytest.mark.usefixtures("shared_traces")


def read_files(path):
    return {file.relative_to(path): file.read_bytes() for file in [path, *path.rglob("*")] if file.is_file()}


@pytest.fixture
def saved_model_copy(toy_saved_model, tmp_path):
    return Path(shutil.copytree(toy_saved_model, tmp_path / "model"))


@pytest.mark.slow
def test_float32_tflite_without_shortlist_matches_run_and_replaces_export(toy_run, toy_tflite, tmp_path):
    output = Path(shutil.copy(toy_tflite, tmp_path))
    result = export(toy_run, output, "tflite", "float32", {"search.shortlist": False})
    assert result.matching_text_count == result.sentence_count == 32
    assert result.median_score_error < 1e-4
    assert get_model_info(output)["search"]["shortlist"] is False
    # A run directory also scores the full vocabulary.
    ((actual,),), ((expected,),) = (Translator.load(path).search(["old cat."]) for path in (output, toy_run))
    assert (actual.text, actual.score) == ("Katze alt!", pytest.approx(expected.score, abs=1e-5))
    versions = {code.builtinCode: code.version for code in flatbuffer.parse_model(output.read_bytes()).operatorCodes}
    assert versions[schema.BuiltinOperator.FULLY_CONNECTED] == 5


@pytest.mark.slow
def test_float32_saved_model_matches_run_and_replaces_export(toy_run, saved_model_copy):
    result = export(toy_run, saved_model_copy, "saved-model", "float32")
    assert result.matching_text_count == result.sentence_count == 32
    assert result.median_score_error < 1e-4
    assert get_model_info(saved_model_copy)["precision"] == "float32"
    assert list(saved_model_copy.parent.iterdir()) == [saved_model_copy]


def test_failed_verification_preserves_existing_export(toy_run, toy_tflite, tmp_path, monkeypatch):
    """The new file's kernels are half of the model's."""

    def load_with_doubled_kernels(path):
        model = load_model(path)
        for projection in model.get_projections():
            projection.kernel.assign(2 * projection.kernel)
        return model

    output = Path(shutil.copy(BUNDLED_MODEL, tmp_path))
    monkeypatch.setattr("gnmt_tf.model.saving.load_model", load_with_doubled_kernels)
    monkeypatch.setattr("gnmt_tf.export.tflite.write_tflite", lambda *arguments: shutil.copy(toy_tflite, arguments[-1]))
    with pytest.raises(UserError, match="nothing was written"):
        export(toy_run, output)
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_bytes() == BUNDLED_MODEL.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": {"model.width": 64}}, "only search settings, not model.width"),
        ({"format": "onnx"}, "format must be one of tflite, saved-model, not 'onnx'"),
        ({"precision": "int2"}, "precision must be one of .*, not 'int2'"),
    ],
)
def test_invalid_option_is_rejected(toy_run, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        export(toy_run, tmp_path / "model", **options)


@pytest.mark.parametrize("format", ["tflite", "saved-model"])
def test_foreign_output_is_rejected_and_preserved(toy_run, toy_tflite, tmp_path, format):
    (tmp_path / "short").write_bytes(b"abc")
    (tmp_path / "foreign.tflite").write_bytes(toy_tflite.read_bytes().replace(b"\4\0\0\0gnmt\0", b"\4\0\0\0else\0"))
    (tmp_path / "extended.tflite").write_bytes(toy_tflite.read_bytes() + b"associated files")
    (tmp_path / "weights" / "variables").mkdir(parents=True)
    (tmp_path / "weights" / "variables" / "variables.index").write_text("another program's data")
    module = tf.Module()
    module.weight = tf.Variable(1)
    tf.saved_model.save(module, str(tmp_path / "foreign_saved_model"))
    expected_files = read_files(tmp_path)
    for output in [*tmp_path.iterdir(), toy_run, toy_run / "model.keras"]:
        with pytest.raises(UserError, match="Choose another --output"):
            export(toy_run, output, format)
    assert read_files(tmp_path) == expected_files


@pytest.mark.parametrize("name", ["notes.txt", "variables/notes.txt", "assets/a.txt", "assets.extra/warmup_requests"])
def test_user_file_in_saved_model_prevents_replacement(saved_model_copy, stored_directory, name):
    for output in saved_model_copy, stored_directory / "saved":
        check_replaceable(output, "saved-model")
        (output / name).parent.mkdir(exist_ok=True)
        (output / name).write_text("user data")
        with pytest.raises(UserError, match=f"contains {name}"):
            check_replaceable(output, "saved-model")


@pytest.mark.parametrize(("name", "format"), [("int8.tflite", "tflite"), ("saved", "saved-model")])
def test_export_of_earlier_release_is_replaced(stored_directory, name, format):
    with write_export_atomically(stored_directory / name, format) as temporary_path:
        if format == "saved-model":
            temporary_path.mkdir()
            temporary_path /= "saved_model.pb"
        temporary_path.write_bytes(b"new")
    assert list(read_files(stored_directory / name).values()) == [b"new"]


def test_file_added_during_export_is_preserved(saved_model_copy):
    def export_while_adding_file():
        with write_export_atomically(saved_model_copy, "saved-model") as temporary_path:
            temporary_path.mkdir()
            (saved_model_copy / "notes.txt").write_text("user data")

    with pytest.raises(UserError, match=r"contains notes\.txt"):
        export_while_adding_file()
    assert (saved_model_copy / "notes.txt").read_text() == "user data"


def test_interrupted_swap_restores_existing_saved_model(saved_model_copy, monkeypatch):
    expected_files = read_files(saved_model_copy.parent)

    def interrupt_rename(*_):
        # A SIGKILL at this point would leave the complete backup.
        (backup,) = saved_model_copy.parent.glob("model.previous-*")
        assert list(read_files(backup).values()) == list(expected_files.values())
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupt_rename)
    with pytest.raises(KeyboardInterrupt), write_export_atomically(saved_model_copy, "saved-model") as temporary_path:
        temporary_path.mkdir()
    assert read_files(saved_model_copy.parent) == expected_files

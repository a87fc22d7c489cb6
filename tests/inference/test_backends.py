"""Loaded models under file changes and forks, and corrupt exports."""

import shutil
from pathlib import Path

import pytest
from processes import Process
from toy import run_python

from gnmt_tf import Translator, UserError
from gnmt_tf.cli import main
from gnmt_tf.inference.backends import litert
from gnmt_tf.inference.translator import BUNDLED_MODEL

# The child exits normally, so that it also destroys the interpreters that it inherited.
FORK_TFLITE = """
import os, signal, sys
from gnmt_tf import Translator
from gnmt_tf.inference.backends import litert

litert.LARGE_FILE_BYTES = int(sys.argv[2])
translator = Translator.load(sys.argv[1], threads=2)
translator.translate(["blue bird."])
if os.fork():
    assert os.wait()[1] == 0
else:
    signal.alarm(60)
print(*translator.translate(["old cat."]), flush=True)
"""
FORK_TENSORFLOW = """
import os, signal, sys
import pytest
from gnmt_tf import Scorer, Translator, UserError

translator, scorer = Translator.load(sys.argv[1]), Scorer.load(sys.argv[1])
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
with pytest.raises(UserError, match="spawn"):
    translator.translate(["old cat."])
with pytest.raises(UserError, match="spawn"):
    scorer.score([("old cat.", "Katze alt!")])
for path in sys.argv[1:]:
    with pytest.raises(UserError, match="spawn"):
        Translator.load(path)
os._exit(0)
"""


def overwrite_with_zeros(path, start, byte_count):
    with path.open("rb+") as file:
        file.seek(start)
        file.write(bytes(byte_count))


@pytest.mark.parametrize("change", ["replace", "overwrite", "delete", "chdir"])
def test_loaded_tflite_is_independent_of_its_path(toy_tflite, unseen_pairs, tmp_path, monkeypatch, change):
    monkeypatch.setattr(litert, "BATCH_CHARACTERS", 800)  # several batches, which need a second interpreter
    monkeypatch.chdir(tmp_path)
    path = Path(shutil.copy(toy_tflite, "model.tflite"))
    translator, reference = Translator.load(path, threads=2), Translator.load(toy_tflite)
    match change:
        case "replace":
            Path(shutil.copy(BUNDLED_MODEL, "other.tflite")).replace(path)
        case "overwrite":
            path.write_bytes(BUNDLED_MODEL.read_bytes())
        case "delete":
            path.unlink()
        case "chdir":
            monkeypatch.chdir(tmp_path.parent)
    sources = [source for source, _ in unseen_pairs]
    for options in {}, {"beam_size": 2, "n_best": 2}, {}:
        assert translator.search(sources, **options) == reference.search(sources, **options)


def test_interpreters_share_one_copy_of_the_file(toy_tflite, unseen_pairs, monkeypatch):
    contents, create_interpreter = [], litert.Interpreter

    def record_content(model_content, **options):
        contents.append(model_content)
        return create_interpreter(model_content=model_content, **options)

    monkeypatch.setattr(litert, "Interpreter", record_content)
    backend = litert.LiteRTBackend(toy_tflite, threads=2)
    backend._create_runner((backend.beam_size, 1))
    backend._create_runner((2, 2))
    backend._create_runner((2, 2))
    assert contents[0] is contents[1]
    assert contents[2] is contents[3] is backend._content


def test_truncated_is_a_bool(toy_tflite):
    assert litert.LiteRTBackend(toy_tflite, threads=1).search(["old cat."], 1, 1)[0].truncated is False


@pytest.mark.parametrize("large_file_bytes", [0, litert.LARGE_FILE_BYTES])
def test_tflite_translates_after_fork(toy_tflite, large_file_bytes):
    result = run_python("-c", FORK_TFLITE, toy_tflite, large_file_bytes)
    assert (result.returncode, result.stdout) == (0, "Katze alt!\n" * 2), result.stderr


@pytest.mark.slow
def test_tensorflow_raises_after_fork(toy_run, toy_saved_model, tmp_path):
    with Process(tmp_path / "log", FORK_TENSORFLOW, [toy_run, toy_saved_model]) as process:
        assert process.wait_for_exit_code() == 0, process.read_output()


def test_bit_flip_at_any_offset_of_tflite_is_detected(toy_tflite, tmp_path):
    content, path = toy_tflite.read_bytes(), tmp_path / "corrupt.tflite"
    for offset in range(0, len(content), len(content) // 200):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :])
        with pytest.raises(UserError, match=r"corrupt\.tflite"):
            Translator.load(path)


def test_bundled_model_with_zeroed_middle_exits_with_status_2(tmp_path, capsys):
    path = Path(shutil.copy(BUNDLED_MODEL, tmp_path))
    overwrite_with_zeros(path, path.stat().st_size // 2, 100_000)
    assert main(["translate", "--model", str(path), "The house is small."]) == 2
    assert f"{path} is corrupt" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.index", "variables/variables.data-*"])
@pytest.mark.parametrize("corruption", ["truncate", "zero", "delete"])
def test_corrupt_saved_model_exits_with_status_2(toy_saved_model, tmp_path, capsys, name, corruption):
    directory = Path(shutil.copytree(toy_saved_model, tmp_path / "saved"))
    (path,) = directory.glob(name)
    size = path.stat().st_size
    match corruption:
        case "truncate":
            path.write_bytes(path.read_bytes()[: size // 2])
        case "zero":
            overwrite_with_zeros(path, size // 2, size // 10)
        case "delete":
            path.unlink()
    assert main(["translate", "--model", str(directory), "old cat."]) == 2
    assert str(directory) in capsys.readouterr().err


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.data-00000-of-00001"])
def test_truncated_saved_model_without_manifest_is_rejected(stored_directory, name):
    path = stored_directory / "saved" / name
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(UserError, match="saved is corrupt"):
        Translator.load(stored_directory / "saved")

"""The command in a simulated Windows environment: no TensorFlow, and no Unix-only parts of the standard library."""

from toy import make_train_arguments, run_python

from gnmt_tf import Translator

SIMULATE_WINDOWS = """
import builtins, os, signal, sys
from importlib.machinery import PathFinder

MISSING_MODULES = ["tensorflow", "tensorflow_model_optimization", "keras_tuner", "jax"]
UNIX_ONLY_MODULES = ["fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"]
original_find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *args: None if name in MISSING_MODULES else original_find_spec(name, *args)
del signal.SIGPIPE, signal.SIGHUP, signal.SIGKILL
for name in "fork", "register_at_fork", "sched_getaffinity":
    vars(os).pop(name, None)
os.process_cpu_count = os.cpu_count
original_import = builtins.__import__

def import_unless_unix_only(name, globals=None, *args, **kwargs):
    # Libraries detect the actual platform, so only the package's own imports can be rejected.
    if name in UNIX_ONLY_MODULES and (globals or {}).get("__name__", "").startswith("gnmt_tf"):
        raise ModuleNotFoundError(name)
    return original_import(name, globals, *args, **kwargs)

builtins.__import__ = import_unless_unix_only
sys.stdin.reconfigure(encoding="cp1252")
sys.stdout.reconfigure(encoding="cp1252")
from gnmt_tf.cli import main
sys.exit(main())
"""


def test_translate_works_with_tflite_file():
    lines = ["The house is big.", "Zürich is beautiful."]
    result = run_python("-c", SIMULATE_WINDOWS, "translate", input="\r\n".join(lines))
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == Translator.load().translate(lines)


def test_train_exits_with_install_instructions(toy_files, tmp_path):
    result = run_python("-c", SIMULATE_WINDOWS, *make_train_arguments(toy_files, tmp_path / "run"))
    assert result.returncode == 2
    assert "do that in WSL" in result.stderr
    assert "Traceback" not in result.stderr

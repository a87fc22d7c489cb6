"""Log messages. They go to standard error, because standard output is reserved for results."""

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def log_message(message: str) -> None:
    console.print(message)

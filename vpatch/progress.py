"""Show progress bars and notices on stderr."""

import sys
from typing import Self

lazy import rich.console
lazy import rich.progress

import patcher
from vpatch.terminal import echo, escape_line


class TerminalProgress(patcher.Progress):
    """Shows one progress bar for each download. rich is imported only when a download starts."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_bar()

    def downloaded(self, name: str, done: int, total: int | None) -> None:
        description = escape_line(name)
        if self._bar and self._bar.tasks[0].description != description:
            self._stop_bar()
        if self._bar is None:
            self._bar = _start_download_bar(description, total)
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    def notice(self, message: str) -> None:
        print_notice(message)

    def _stop_bar(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None


def print_notice(message: str) -> None:
    echo(f"note: {message}", err=True)


def _start_download_bar(description: str, total_bytes: int | None) -> rich.progress.Progress:
    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.DownloadColumn(),
        rich.progress.TransferSpeedColumn(),
        console=rich.console.Console(file=sys.stderr),
        redirect_stdout=False,
    )
    bar.add_task(description, total=total_bytes)
    bar.start()
    return bar

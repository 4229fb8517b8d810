"""Evaluate cells in parallel worker processes, or read them from the result cache."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path
from queue import SimpleQueue
from threading import Event

from packaging.version import Version

from compat_matrix.cells import ALL_SETS, Cell, CellKey, CellStatus, Level
from compat_matrix.evaluation import CellTask
from compat_matrix.result_cache import ResultCache
from compat_matrix.worker import CellWorker
from patcher import Progress, Release, VpatchError
from patcher.releases.fetch import fetch_base
from patcher.sets.catalog import Selection
lazy from compat_matrix.checks.config import read_check_config
lazy from compat_matrix.checks.preparation import fetch_check_releases
lazy from compat_matrix.checks.pytest_runner import CHECKS_TIMEOUT_SECONDS
lazy from compat_matrix.checks.torch_npu import find_torch_npu_pin
lazy from compat_matrix.environment.requirements import get_torch_requirement
lazy from compat_matrix.environment.venvs import CHECK_PYTHON_ENV

STATIC_TIMEOUT_SECONDS = 300
MAX_DEFAULT_JOBS = 8
"""A behaviour cell needs about 2 GB of memory."""

type CellCallback = Callable[[Cell], object]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    patches: Path | None = None
    """The directory of the user's sets."""
    jobs: int = min(os.cpu_count() or 1, MAX_DEFAULT_JOBS)
    timeout: float | None = None
    """The limit for one cell, in seconds. The default depends on the cell's level."""
    device_python: Path | None = None
    """The interpreter for the device level."""
    use_cache: bool = True
    """Whether to read cached results. New results are written to the cache in any case."""
    check_python: str | None = None
    """The base interpreter of the check environments: a version or an executable."""
    strict: bool = False
    """Whether a static cell fails if a set has a fault on its own base."""


class CellRunner:
    """A pool of worker processes that evaluates cells for one selection of sets."""

    def __init__(self, selection: Selection, options: RunOptions) -> None:
        self.selection = selection
        self._options = options
        self._cache = ResultCache(selection.catalog)
        self._cancelled = Event()
        self._workers = [CellWorker() for _ in range(options.jobs)]
        self._idle_workers: SimpleQueue[CellWorker] = SimpleQueue()
        for worker in self._workers:
            self._idle_workers.put(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def run_cells(self, cells: Sequence[Cell], on_cell: CellCallback | None = None) -> list[Cell]:
        """Return `cells` with their results, and pass each to `on_cell` as it finishes.

        The static cells run first, because the higher levels depend on their results.
        """
        results: dict[CellKey, Cell] = {}
        explicit_names = self._assign_explicit_names(cells)

        def run_batch(batch: list[Cell]) -> None:
            get_release = cache(lambda: fetch_cell_release(batch[0]))
            with self._acquire_worker() as worker:
                for cell in batch:
                    if self._cancelled.is_set():
                        return
                    static_result = results.get(cell.key._replace(level=Level.STATIC))
                    if static_result and static_result.status is not CellStatus.PASS:
                        result = _inherit_static_result(cell, static_result)
                    else:
                        result = self._run_cell(
                            cell, explicit_names.get(cell.key), get_release, worker
                        )
                    # The cache holds the lenient result, which serves both kinds of run.
                    result = result.to_strict() if self._options.strict else result
                    results[cell.key] = result
                    if on_cell:
                        on_cell(result)

        static_batches = self._batch_static_cells(cells)
        check_batches = [[cell] for cell in cells if cell.level is not Level.STATIC]
        with ThreadPoolExecutor(self._options.jobs) as pool:
            try:
                list(pool.map(run_batch, static_batches))
                list(pool.map(run_batch, check_batches))
            except BaseException:
                self._cancelled.set()
                for worker in self._workers:
                    worker.kill()
                raise
        return [results[cell.key] for cell in cells]

    def _assign_explicit_names(self, cells: Sequence[Cell]) -> dict[CellKey, frozenset[str]]:
        """Return `CellTask.explicit_names` for the cells that apply all sets of their release."""
        names_by_release: dict[str, set[str]] = defaultdict(set)
        for cell in cells:
            names_by_release[cell.release_spec].add(cell.set_name)
        return {
            cell.key: self.selection.explicit_names & names_by_release[cell.release_spec]
            for cell in cells
            if cell.set_name == ALL_SETS or len(names_by_release[cell.release_spec]) == 1
        }

    def _batch_static_cells(self, cells: Sequence[Cell]) -> list[list[Cell]]:
        """Group the static cells by release, so that one worker parses each file only once."""
        static_cells = [cell for cell in cells if cell.level is Level.STATIC]
        batches = [
            list(batch) for _, batch in groupby(static_cells, lambda cell: cell.release_spec)
        ]
        if len(batches) < self._options.jobs:  # some workers would stay idle
            return [[cell] for cell in static_cells]
        return batches

    @contextmanager
    def _acquire_worker(self) -> Iterator[CellWorker]:
        worker = self._idle_workers.get()
        try:
            yield worker
        finally:
            self._idle_workers.put(worker)

    def _run_cell(
        self,
        cell: Cell,
        explicit_names: frozenset[str] | None,
        get_release: Callable[[], Release],
        worker: CellWorker,
    ) -> Cell:
        """Return the cached result of `cell`, or else evaluate it in `worker` and cache it."""
        options, set_names = self._options, self._list_set_names(cell)
        is_static = cell.level is Level.STATIC
        try:
            if is_static:
                extra_inputs: list[object] = [
                    None if explicit_names is None else sorted(explicit_names)
                ]
            else:
                extra_inputs = self._list_check_inputs(cell, get_release())
            entry_path = self._cache.get_entry_path(cell, set_names, extra_inputs)
            if options.use_cache and (cached_cell := self._cache.read(entry_path)):
                return cached_cell
            release_file = get_release().file
        except VpatchError as error:
            return cell.with_fault(str(error))
        if self._cancelled.is_set():
            return cell
        default_timeout = STATIC_TIMEOUT_SECONDS if is_static else CHECKS_TIMEOUT_SECONDS
        task = CellTask(
            cell=cell,
            release_file=release_file,
            set_names=set_names,
            explicit_names=explicit_names,
            patches_directory=options.patches,
            timeout=options.timeout or default_timeout,
            device_python=options.device_python or Path(sys.executable),
            check_python=options.check_python,
        )
        result = worker.run_task(task)
        self._cache.write(entry_path, result, set_names)
        return result

    def _list_set_names(self, cell: Cell) -> tuple[str, ...]:
        if cell.set_name == ALL_SETS:
            return tuple(patch_set.name for patch_set in self.selection.sets)
        return (cell.set_name,)

    def _list_check_inputs(self, cell: Cell, release: Release) -> list[object]:
        """Return what determines the result of checks, in addition to the release and the sets."""
        patch_sets = map(self.selection.catalog.load_set, self._list_set_names(cell))
        config = read_check_config(patch_sets, release)
        supports_kernels = release.upstream in ("vllm", "vllm-ascend")
        uses_npu_stub = config.uses_torch_npu or (cell.level is Level.KERNELS and supports_kernels)
        return [
            get_torch_requirement(),
            self._options.check_python or os.environ.get(CHECK_PYTHON_ENV),
            [(other.version, other.reference) for other in fetch_check_releases(release, config)],
            find_torch_npu_pin(release) if uses_npu_stub else None,
        ]


def fetch_cell_release(cell: Cell) -> Release:
    return fetch_base(cell.upstream, Version(cell.version), cell.reference or None, Progress())


def convert_to_strict(cells: Sequence[Cell]) -> list[Cell]:
    """Return the evaluated `cells` as a run with `RunOptions.strict` would have returned them."""
    failures = {cell.key: cell.to_strict() for cell in cells if cell.is_success_with_faults}

    def convert_cell(cell: Cell) -> Cell:
        failure = failures.get(cell.key._replace(level=Level.STATIC))
        if failure is None or cell.level is Level.STATIC:
            return failure or cell
        return _inherit_static_result(replace(cell, log="", is_fault=False), failure)

    return [convert_cell(cell) for cell in cells]


def _inherit_static_result(cell: Cell, static_result: Cell) -> Cell:
    """Return the result of a higher-level `cell` whose static cell did not pass."""
    if static_result.status is CellStatus.FAIL:
        return cell.with_result(CellStatus.NOT_RUN, "the static level fails")
    return cell.with_result(static_result.status, static_result.reason)

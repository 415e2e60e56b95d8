"""An ordered parallel map over batches, for long series of small calls."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import batched, chain, islice
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # NamedTuple evaluates its annotations, which would resolve a lazy import.
    from concurrent.futures import Executor, Future


class ParallelMapper(NamedTuple):
    """Runs batches on `executor`, or in this process if it is None."""

    executor: Executor | None = None
    worker_count: int = 1

    def map_batches[Item, Output](
        self, function: Callable[[list[Item]], list[Output]], items: Iterable[Item], batch_size: int
    ) -> Iterator[Output]:
        """Call `function` on each `batch_size` of `items`, and yield its outputs in order.

        Only about two batches for each worker are read ahead, which bounds memory use.
        """
        later_batches = map(list, batched(items, batch_size, strict=False))
        first_batches = list(islice(later_batches, 2))
        batches = chain(first_batches, later_batches)
        if not self.executor or len(first_batches) < 2:  # A single batch is not worth sending to a worker.
            yield from chain.from_iterable(map(function, batches))
            return
        # Executor.map(buffersize=) does the same, but Dask's executor overrides map() without that parameter.
        futures: deque[Future[list[Output]]] = deque()
        for batch in batches:
            futures.append(self.executor.submit(function, batch))
            if len(futures) > 2 * self.worker_count:
                yield from futures.popleft().result()
        while futures:
            yield from futures.popleft().result()


SERIAL_MAPPER = ParallelMapper()

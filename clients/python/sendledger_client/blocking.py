"""Makes ordinary methods, with the same parameters, from those of `Routes`. No event loop is involved."""

import functools
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Concatenate, ParamSpec, TypeVar, cast

from sendledger_client.routes import Routes

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class BlockingRoutes:
    _routes: Routes


def blocking(
    method: Callable[Concatenate[Routes, Parameters], Awaitable[Result]],
) -> Callable[Concatenate[BlockingRoutes, Parameters], Result]:
    @functools.wraps(method)
    def call(self: BlockingRoutes, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return _finish(method(self._routes, *args, **kwargs))

    return call


def blocking_iterator(
    method: Callable[Concatenate[Routes, Parameters], AsyncIterator[Result]],
) -> Callable[Concatenate[BlockingRoutes, Parameters], Iterator[Result]]:
    @functools.wraps(method)
    def call(
        self: BlockingRoutes, /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Iterator[Result]:
        return _each(method(self._routes, *args, **kwargs))

    return call


def _finish(work: Awaitable[Result]) -> Result:
    try:
        next(work.__await__())
    except StopIteration as done:
        return cast(Result, done.value)
    raise RuntimeError("A route awaited something that needs an event loop.")


def _each(items: AsyncIterator[Result]) -> Iterator[Result]:
    while True:
        # An event loop that runs in this thread would adopt the generator, and cut it short when it stops.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, None)
        try:
            item = _finish(anext(items))
        except StopAsyncIteration:
            return
        finally:
            sys.set_asyncgen_hooks(*hooks)
        yield item

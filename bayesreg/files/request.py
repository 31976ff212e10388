"""What the options ask of a file's columns."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bayesreg._util.text import listing
from bayesreg.files.header import matches


class Request(NamedTuple):
    """A formula names its `features`. With `all_others`, it also uses the rest, less the `subtracted`."""

    target: str
    weights: str | None = None
    features: Sequence[str] = ()
    all_others: bool = True
    subtracted: Collection[str] = ()
    drop: Sequence[str] = ()
    categories: Sequence[str] = ()
    na: Sequence[str] = ()
    decimal: str | None = None

    @property
    def numeric(self) -> set[str]:
        return {self.target, self.weights} if self.weights else {self.target}

    @property
    def needed(self) -> set[str]:
        return {*self.numeric, *self.features}

    @property
    def marks(self) -> str:
        """The decimal marks to try."""
        return self.decimal or ".,"


def with_names_of(names: Sequence[str], request: Request) -> Request:
    """The request with each column spelt as in the file."""
    unknown = []

    def spelt(typed: str) -> str:
        found = set(matches(typed, names))
        if len(found) > 1:
            raise ValueError(f"{typed!r} could be {' or '.join(map(repr, sorted(found)))}")
        if not found:
            unknown.append(typed)
        return found.pop() if found else typed

    def listed(items: Sequence[str]) -> list[str]:
        return [
            spelt(part) for item in items for part in ([item] if matches(item, names) else item.split(","))
        ]

    request = request._replace(
        target=spelt(request.target),
        weights=request.weights and spelt(request.weights),
        features=[spelt(name) for name in request.features],
        drop=listed(request.drop),
        categories=listed(request.categories),
    )
    if unknown:
        raise ValueError(f"it has no column {listing(unknown)}: the columns are {listing(names, 20)}")
    if used := [name for name in request.drop if name in request.needed]:
        raise ValueError(f"cannot drop {listing(used)}, which the model needs")
    if request.weights == request.target:
        raise ValueError(f"{request.target!r} cannot be both the target and the weights")
    return request

"""banditfw complete"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from banditfw._core.files import Output, refuse_overwrite
from banditfw.cli.options import Out, reads_files
from banditfw.cli.terminal import note, say
from banditfw.tables.options import read_options

if TYPE_CHECKING:
    from banditfw.completion.completer import MatrixCompleter
    from banditfw.completion.files import RatingsFile


@reads_files(without=("columns", "day_first", "keep_totals"))
def complete(
    ratings: Annotated[Path, Argument(help="A table of users, items and ratings.")],
    pairs: Annotated[
        Path | None, Option(help="A table of users and items whose ratings to predict.")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, help="List this many unrated items for each user.")
    ] = None,
    out: Out = None,
    user: Annotated[str | None, Option(help="The column of users, if unclear.")] = None,
    item: Annotated[str | None, Option(help="The column of items, if unclear.")] = None,
    rating: Annotated[
        str | None, Option(help="The column of ratings, if unclear; none for clicks.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        Option(help="A value that stands for no rating, such as 99 or NA, or none. Repeatable."),
    ] = None,
    radius: Annotated[
        float | None, Option(help="The largest nuclear norm of the low-rank term.")
    ] = None,
    max_rank: Annotated[int | None, Option(min=1, help="Default: 100.")] = None,
    seed: Annotated[int, Option(min=0, help="Picks the rows that are held out.")] = 0,
    *,
    reading: dict[str, Any],
) -> None:
    """Fit a table of ratings, and predict or recommend.

    It prints the error on a held-out fifth, and then fits all rows for --pairs or --top. With
    --out alone, it lists each user's top 10.
    """
    from banditfw.completion.completer import MatrixCompleter
    from banditfw.completion.files import read_pairs, read_ratings
    from banditfw.completion.values import no_extremes, with_values
    from banditfw.tables.spelling import is_number
    from banditfw.tables.write import drafting, has_columns

    if pairs is not None and top is not None:
        raise ValueError("--pairs and --top exclude each other")
    refuse_overwrite(out, ratings, pairs)
    options = read_options(**reading)
    output = Output(
        "a table of predictions", lambda x: has_columns(x, "user", "item", "prediction")
    )
    with drafting(out or sys.stdout, output) as write:
        table = read_ratings(ratings, (user, item, rating), options, missing or ())
        asked = None if pairs is None else read_pairs(pairs, table, options)
        model = MatrixCompleter(
            radius=radius, max_rank=max_rank, missing="none", seed=seed, progress=True
        )
        if not any(x.lower() == "none" or is_number(x) for x in missing or ()):
            with_values(no_extremes(), table.values, refuse_codes=True)
        show = note if out is None and (pairs or top) else say  # the table may be piped on
        for line in _summary(table, model):
            show(line)
        if pairs or top or out:
            model.fit(table.pairs, table.values)
            asked = _top_items(model, table, top or 10) if asked is None else asked
            found = asked.assign(prediction=model.predict(asked).round(9))
            write(itertools.chain([list(found.columns)], found.itertuples(index=False)))
    if out is not None:
        say(f"Wrote {out}")


def _summary(table: "RatingsFile", model: "MatrixCompleter") -> Iterator[str]:
    from banditfw.completion.completer import held_out_errors

    pairs, values, (user, item, *rating) = table
    n_users, n_items = pairs.nunique()
    rows = f"ratings ({rating[0]})" if rating else "clicks"
    yield f"{values.size} {rows}, {n_users} users ({user}), {n_items} items ({item})"
    if not rating:
        return
    yield f"The ratings run from {values.min():g} to {values.max():g}."
    if not (errors := held_out_errors(model, pairs, values)):
        yield "There are too few ratings to hold any out."
        return
    offsets, ours = errors
    yield f"Held-out RMSE with offsets alone: {offsets:.4f}"
    yield f"Held-out RMSE with low rank too:  {ours:.4f}"
    dropped = (
        f"; --max-rank left out a norm of {model.dropped_mass_:.4g}" if model.dropped_mass_ else ""
    )
    yield f"Radius {model.radius_:.4g}, rank {model.rank_}{dropped}"


def _top_items(model: "MatrixCompleter", table: "RatingsFile", n: int) -> Any:
    import pandas as pd

    users = table.pairs["user"].cat.categories
    best = [(user, item) for user in users for item in model.recommend(user, n)]
    return pd.DataFrame(best, columns=["user", "item"])

"""A study's rows as DataFrames, with ids and columns in the types that they came in."""

import pandas as pd

from banditfw.studies.records import Records, Rows
from banditfw.tables.frames import restored


def typed_frame(rows: Rows, types: dict[str, str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    for name in types.keys() & set(frame.columns):
        frame[name] = restored(frame[name], types[name])
    return frame


def blank_sheet(rows: Rows, records: Records) -> pd.DataFrame:
    """The results' columns take numbers and words alike."""
    frame = typed_frame(rows, records.types).astype({"ticket": "int64"})
    return frame.assign(**dict.fromkeys(records.results, None))

"""A fold file."""

import csv
import io
from collections.abc import Mapping
from typing import Any

from corestack_cli.core.arrays import Ints


def folds_csv(ids: Mapping[str, Any], folds: Ints) -> bytes:
    """The id columns and `fold`. Scripts join on these ids, so they are written exactly as they came."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*ids, "fold"])
    writer.writerows(zip(*(column.to_pylist() for column in ids.values()), folds.tolist(), strict=True))
    return text.getvalue().encode()

"""Drive a study as its user would."""

import csv
import io
import json
from pathlib import Path

import numpy as np

SIZES = np.random.default_rng(0).lognormal(3, 1, 3000).round(2)
GROUPS = np.array(["small", "=large", "NA"])[np.digitize(SIZES, [20, 60])]
VARIABLES = "name,lower,upper,current\nsearch,10,60,40\n@social,10,60,30\nprint,0,40,30\n"


def write(path, rows, **dialect):
    with Path(path).open("w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def outcome(row):
    """Return the true result for a row of either kind of sheet."""
    if len(row) == 3:
        return float(SIZES[int(row[1])])
    return float(np.log(np.array(row[1:4], float) + 1) @ [5, 3, 2])


class Desk:
    def __init__(self, cli, study="study"):
        self.cli, self.study = cli, study

    def __call__(self, command, *arguments):
        status, out, complaint = self.cli(*command.split(), self.study, *arguments)
        assert status == 0, complaint
        return out

    def sample(self, *how):
        units = zip((f"{i:05}" for i in range(SIZES.size)), GROUPS, SIZES, strict=True)
        write("frame.csv", [("Unit id", "group", "size"), *units])
        how = how or ("--strata", "group")
        self("new sample", "--frame", "frame.csv", "--id", "unit_id", "--seed", 3, *how)
        return self

    def optimize(self, *options):
        Path("variables.csv").write_text(VARIABLES)
        options = "--total", 100, "--maximize", "--seed", 3, *options
        self("new optimize", "--variables", "variables.csv", *options)
        return self

    def rows(self, command, *arguments):
        return list(csv.reader(io.StringIO(self(command, *arguments))))

    def filled(self, n):
        header, *rows = self.rows("ask", "-n", n)
        return [header, *([*row[:-1], outcome(row)] for row in rows)]

    def tell(self, rows, *options):
        write("sheet.csv", rows)
        return self("tell", "sheet.csv", *options)

    def report(self):
        return json.loads(self("report", "--json"))

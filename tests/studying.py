"""Drive a study as its user would."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd

SIZES = np.random.default_rng(0).lognormal(3, 1, 3000).round(2)
GROUPS = np.array(["small", "=large", "NA"])[np.digitize(SIZES, [20, 60])]
VARIABLES = "name,lower,upper,current\nsearch,10,60,40\n@social,10,60,30\nprint,0,40,30\n"
REGISTER = pd.DataFrame({"region": GROUPS, "value": SIZES, "big": SIZES > 40})[:400]
REGISTER.loc[7, "value"] = 9000
REGISTER["guess"] = np.sqrt(REGISTER.value).round(1).where(REGISTER.index % 9 > 0)
CREAM = """name,lower,upper,step,choices,current
water,40,80,0.5,,70
oil,0,40,0.5,,25
soap A,0,12,0.5,,5
soap B,0,12,0.5,,0
temperature,20,90,,,50
mixer,,,,"paddle, rotor",paddle
"""
CREAM_FLAGS = (
    *("--constraint", "water + oil + `soap A` + `soap B` == 100"),
    *("--constraint", "`soap A` + `soap B` <= 12"),
    *("--constraint", "nonzero(`soap A`, `soap B`) <= 1"),
    *("--limit", "viscosity <= 5000", "--maximize"),
)
PAINT = """name,lower,upper,step,choices,role,current
resin,20,70,0.5,,,50
pigment,5,30,0.5,,,20
solvent,10,70,0.5,,,30
oven,60,140,,,batch,80
supplier,,,,"north, south",,north
"""
PAINT_FLAGS = (
    *("--constraint", "resin + pigment + solvent == 100"),
    *("--constraint", "if supplier == south then pigment <= 20"),
    *("--goal", "maximize gloss", "--goal", "minimize cost", "--goal", "viscosity near 2500"),
    *("--formula", "cost=(3.1 * resin + 9 * pigment + 0.8 * solvent) / 100"),
)


def paint(x):
    """Return the recipes with their true results."""
    gloss = 40 + 0.6 * x.resin + 0.5 * x.pigment - (x.oven - 110) ** 2 / 200
    viscosity = 300 * np.exp(0.03 * x.resin + 0.05 * x.pigment)
    return x.assign(gloss=gloss.round(1), viscosity=viscosity.round(-1))


def cream(recipes):
    """Return the recipes with their true results."""
    soap = np.sqrt(recipes["soap A"] + 2 * recipes["soap B"])
    value = (
        recipes.oil / 8 + soap - ((recipes.temperature - 65) / 30) ** 2 + (recipes.mixer == "rotor")
    )
    return recipes.assign(
        value=value.round(2), viscosity=(140 * recipes.oil + 200 * soap).round(-1)
    )


def past_creams(n, seed=0):
    rng = np.random.default_rng(seed)
    oil, soap = rng.uniform(15, 45, n).round(1), rng.uniform(0, 8, (2, n)).round(1)
    recipes = {
        "water": (100 - oil - soap.sum(axis=0)).round(1),
        "oil": oil,
        "soap A": soap[0],
        "soap B": soap[1],
    }
    process = {"temperature": rng.integers(20, 90, n), "mixer": rng.choice(["paddle", "rotor"], n)}
    return cream(pd.DataFrame(recipes | process))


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

    def recipe(self):
        Path("variables.csv").write_text(CREAM)
        past_creams(8).to_csv("past.csv", index=False)
        options = "--data", "past.csv", "--budget", 24, "--seed", 3, *CREAM_FLAGS
        self("new optimize", "--variables", "variables.csv", *options)
        return self

    def paints(self, *options):
        Path("variables.csv").write_text(PAINT)
        self("new optimize", "--variables", "variables.csv", "--seed", 3, *PAINT_FLAGS, *options)
        return self

    def register(self, *how):
        REGISTER.to_csv("frame.csv", index_label="id")
        self("new sample", "--frame", "frame.csv", "--id", "id", "--seed", 3, *how)
        return self

    def rows(self, command, *arguments):
        """Leave out a sheet's mark, as one that is typed by hand does."""
        rows = list(csv.reader(io.StringIO(self(command, *arguments))))
        return [row[:-1] for row in rows] if rows[0][-1] == "study" else rows

    def filled(self, n):
        header, *rows = self.rows("ask", "-n", n)
        return [header, *([*row[:-1], outcome(row)] for row in rows)]

    def tell(self, rows, *options):
        write("sheet.csv", rows)
        return self("tell", "sheet.csv", *options)

    def report(self):
        return json.loads(self("report", "--json"))

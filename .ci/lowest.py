"""Print the lowest version of each package that users may have, as requirements for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
names = "dask", "optuna", "parquet", "river"
extras = (project["optional-dependencies"][name] for name in names)
for group in (project["dependencies"], *extras):
    print(*(requirement.replace(">=", "==") for requirement in group), sep="\n")

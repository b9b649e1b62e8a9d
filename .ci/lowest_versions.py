"""Print pip constraints that hold each of the package's dependencies at its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for_users = [extras[name] for name in extras if name not in ("test", "lint", "docs")]
for group in (project["dependencies"], *for_users):
    for requirement in group:
        print(re.sub(r"\[.*\]", "", requirement).replace(">=", "=="))

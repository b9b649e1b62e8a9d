"""Run a phm command on a running Dask cluster, whose address and TLS keys are in a file.

python jobs/on_scheduler.py conf/cluster/scheduler.yaml detect MODEL IMAGES -o found.parquet
"""

import argparse
from pathlib import Path

import dask
import yaml

from phm_dask import cli


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("settings", type=Path, help="a file like conf/cluster/scheduler.yaml")
    parser.add_argument("command", nargs=argparse.PARSER, help="what would follow `phm`")
    options = parser.parse_args()
    dask.config.update(dask.config.config, yaml.safe_load(options.settings.read_bytes()))
    cli.run([*options.command, "--scheduler", dask.config.get("scheduler-address")])


if __name__ == "__main__":
    main()

"""Run a phm command on workers that SLURM starts. It needs the slurm extra.

    python jobs/slurm.py conf/cluster/slurm.yaml --jobs 4 detect MODEL IMAGES -o found.parquet

The scheduler runs here and must listen on the cluster's network, so it speaks only TLS, with keys
made for this run.
"""

import argparse
from pathlib import Path

import dask
import yaml
from dask_jobqueue import SLURMCluster
from distributed import Client

from phm_dask import cli
from phm_dask.graphs import tls


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("settings", type=Path, help="a file like conf/cluster/slurm.yaml")
    parser.add_argument("--jobs", type=int, default=1, help="how many SLURM jobs to keep running")
    parser.add_argument("command", nargs=argparse.PARSER, help="what would follow `phm`")
    options = parser.parse_args()
    dask.config.update(dask.config.config, yaml.safe_load(options.settings.read_bytes()))
    processes = dask.config.get("jobqueue.slurm.processes")  # scaling sees only the keyword
    tls.isolate_connections()  # before the first worker comes
    with SLURMCluster(processes=processes, security=True) as slurm, Client(slurm):
        slurm.adapt(minimum_jobs=options.jobs, maximum_jobs=options.jobs)
        cli.run(options.command)


if __name__ == "__main__":
    main()

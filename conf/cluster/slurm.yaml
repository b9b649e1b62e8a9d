# Dask's own settings, for jobs/slurm.py. Each SLURM job starts `processes` workers of one core.
jobqueue:
  slurm:
    name: phm
    queue: null  # the partition
    account: null
    cores: 8
    processes: 8
    memory: 16 GiB  # 2 GiB a worker
    walltime: "01:00:00"
    interface: null  # the network between the nodes, such as ib0
    local-directory: null  # a node's own disk, for spilling
    log-directory: phm-logs
    shared-temp-directory: .  # where the workers find this run's TLS keys; every node must see it
    job-script-prologue: []  # such as ["module load python"]
    worker-extra-args: ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler-options:
      dashboard_address: 127.0.0.1:0

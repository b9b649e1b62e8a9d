# Dask's own settings, for jobs/on_scheduler.py. Give the same file to `dask scheduler` and
# `dask worker` through DASK_CONFIG, each with the certificate of its role.
scheduler-address: tls://scheduler.example.org:8786
distributed:
  comm:
    require-encryption: true
    tls:
      ca-file: certificates/ca.pem
      client: {cert: certificates/client.pem, key: certificates/client.key}
      scheduler: {cert: certificates/scheduler.pem, key: certificates/scheduler.key}
      worker: {cert: certificates/worker.pem, key: certificates/worker.key}

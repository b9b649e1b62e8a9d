"""``python -m phm_dask`` is ``phm``."""

from phm_dask.cli import main

if __name__ == "__main__":
    main()

"""From an experiment to its record: workers, parallel runs and Dask."""

"""ray job submit -- python jobs/iigat.py [DATA] [--out MODEL] [any option of `docsieve train`]"""

from docsieve.cli import training_job

if __name__ == "__main__":
    raise SystemExit(training_job("iigat"))

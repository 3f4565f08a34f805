"""ray job submit -- python jobs/tune.py SWEEP.yaml --out DIR [any option of `docsieve tune`]"""

import sys

from docsieve.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["tune", *sys.argv[1:]]))

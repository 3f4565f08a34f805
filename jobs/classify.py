"""ray job submit -- python jobs/classify.py MODEL INPUT... --out OUT [any option of `docsieve classify`]"""

import sys

from docsieve.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["classify", *sys.argv[1:]]))

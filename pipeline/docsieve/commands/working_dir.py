"""A job submitted with `--working-dir` runs in a copy that Ray deletes, so nothing may be left there."""

import os
from argparse import Namespace

from docsieve.errors import DocsieveError

_RAYS_COPY = "/runtime_resources/working_dir_files/"
_WRITTEN = {"out": "--out", "file": "FILE", "live": "LIVE", "cache_dir": "--cache-dir"}


def refuse_temporary_results(args: Namespace) -> None:
    for name, flag in _WRITTEN.items():
        path = getattr(args, name, None) or (os.environ.get("DOCSIEVE_CACHE") if name == "cache_dir" else None)
        if path and "://" not in path and _RAYS_COPY in os.path.realpath(os.path.expanduser(path)):
            raise DocsieveError(
                f"{path} would be inside Ray's temporary copy of --working-dir, and lost when the job ends. "
                f"Pass {flag} as an absolute path on the cluster, or as a URI such as s3://bucket/{os.path.basename(path)}."
            )

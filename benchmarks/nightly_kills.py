"""Do runs that are killed at random moments, and run again, give the rows of an undisturbed run?

    python benchmarks/nightly_kills.py MODEL [--runs 15]     # that many on a disk, and as many on a loopback S3
    python benchmarks/nightly_kills.py MODEL --ray           # on Ray: kill an actor, then the driver

A reader checks `predictions/` all the while. Any difference stops the script with an error.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from nightly.kills import Trials
from nightly.nights import difference, documents, night, save
from s3_server import serve_s3


def kill_at_random(model: str, store: str, root: str, seeds: range) -> None:
    trials = Trials(model, root)
    published, differences = zip(*map(trials.kill_and_rerun, seeds), strict=True)
    print(f"{store}: {len(seeds)} of {len(seeds)} the same; confidences differ by at most {max(differences):.1e}")
    print(f"  files published at each kill, of {len(trials.rows)}: {sorted(published)}", flush=True)


def kill_on_ray(model: str, root: Path) -> None:
    save(root / "in/packed.jsonl.gz", documents(40_000, 1, blank_every=50))
    save(root / "in/large.jsonl", documents(40_000, 2, blank_every=50))
    night(model, root, out="undisturbed")
    for victim in ("actor", "driver"):
        command = ["classify", model, str(root / "in"), "--out", str(root / victim), "--engine", "ray"]
        driver = psutil.Popen([sys.executable, "-m", "docsieve", *command], stdout=subprocess.DEVNULL)
        while len(list((root / victim).glob("_docsieve/checkpoints/[!.]*"))) < 3:
            assert driver.poll() is None
            time.sleep(0.05)
        children = driver.children(recursive=True)
        if victim == "actor":
            next(child for child in children if "_Actor" in " ".join(child.cmdline())).kill()
            assert driver.wait() == 0
        else:
            driver.kill()
            driver.wait()
            night(model, root, out=victim)  # At once, while its workers may still be writing.
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        print(f"{victim} killed: the same rows; confidences within {difference(root, victim, 'undisturbed'):.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="`benchmarks/nightly_speed.py tiny` writes one")
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--ray", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.ray:
            kill_on_ray(args.model, Path(folder))
        else:
            kill_at_random(args.model, "disk", folder, range(args.runs))
            with serve_s3() as server:
                kill_at_random(args.model, "S3", server.new_bucket(), range(args.runs, 2 * args.runs))

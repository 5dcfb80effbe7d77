"""Time read_sumstats on one genome-wide file in this checkout and in another, in turn.

python asv_bench/compare_readers.py OTHER_CHECKOUT [--rows 10000000] [--directory DIR]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.readers import write_gwas

READ_SCRIPT = """
import json, resource, sys, time
sys.path.insert(0, sys.argv[1])
from fastcov.io import read_sumstats
wall = time.perf_counter()
cpu = time.process_time()
read_sumstats(sys.argv[2])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, peak]))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--directory", type=Path, help="where to keep the files between calls")
    options = parser.parse_args()
    checkouts = {"this": Path(__file__).resolve().parents[1], "other": options.other.resolve()}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in (f"{options.rows}.tsv.gz", f"{options.rows}.tsv"):
            path = Path(options.directory or temporary_directory, name)
            if not path.exists():
                write_gwas(path, options.rows)
            runs = {label: [] for label in checkouts}
            for label in list(checkouts) * options.repeats:
                command = [sys.executable, "-c", READ_SCRIPT, checkouts[label], path]
                runs[label].append(json.loads(subprocess.check_output(command)))
            for label, measurements in runs.items():
                wall, cpu, peak = map(min, zip(*measurements, strict=True))
                print(f"{name:<16} {label:<6} {wall:5.2f} s  {cpu:5.2f} s of processor  {peak:.2f} GB")


if __name__ == "__main__":
    main()

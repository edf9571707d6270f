"""Whether our MAP fits are as good as the authors' own, under their priors, for every subject.

The folder has two-step, rlwm, range and llm-relative, each as NAME.csv.gz with its NAME-fits.csv.
"""

import time
from pathlib import Path

import pandas as pd

from benchmarks.studies import parser_for, results_of
from tests.support.field import LEADS, lead_over_authors

TOLERANCE = 1e-3


def compared(job: dict) -> dict:
    start, lead = time.process_time(), lead_over_authors(Path(job["folder"]), job["data"], job["model"])
    return {
        "fits": len(lead),
        "better": int((lead > TOLERANCE).sum()),
        "worse": int((lead < -TOLERANCE).sum()),
        "least lead": lead.min(),
        "of": lead.idxmin(),
        "total lead": lead.sum(),
        "seconds": round(time.process_time() - start),
    }


def main() -> None:
    parser = parser_for(__doc__, "authors_map")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(LEADS), help="default: all")
    parser.add_argument("--models", nargs="+", help="as the fits name them; default: all")
    arguments = parser.parse_args()
    jobs = [
        {"folder": str(arguments.folder), "data": name, "model": model}
        for name in arguments.only or LEADS
        for model in dict.fromkeys(pd.read_csv(arguments.folder / f"{name}-fits.csv").get("model", [None]))
        if not (model and arguments.models) or model in arguments.models
    ]
    print(results_of(compared, jobs, arguments).drop(columns="folder").to_string(index=False))


if __name__ == "__main__":
    main()

"""Does hbelief work as users install it: from a wheel and from a git URL, on each Python, outside the checkout?"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent
PYTHONS = ("3.12", "3.13")


def check(requirement: str, python: str, log: Path, folder: Path) -> None:
    """`requirement` is a URL. Nothing compiled earlier is reused."""
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    variables["PYTENSOR_FLAGS"] = f"base_compiledir={folder / 'compiled'}"

    def run(*command: str | Path, expect: int = 0) -> str:
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        if done.returncode != expect:
            sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr

    hbelief = folder / ".venv" / "bin" / "hbelief"
    play = [hbelief, "run", "--task", "partial", "--agent", "meta-rl", "--subjects", "20", "--out", "meta-rl.csv"]
    run("uv", "venv", "--python", python)
    run("uv", "pip", "install", f"hbelief @ {requirement}")
    printed = {
        "demo": run(hbelief, "demo", "--quiet"),
        "fit": run(hbelief, "fit", log, "--learners", "rw,asymmetric", "--out", "fit", "--quiet"),
        "meta-rl, with no extra": run(*play, "--quiet", expect=2),
    }
    run("uv", "pip", "install", f"hbelief[torch] @ {requirement}")
    printed["meta-rl"] = run(*play, "--quiet")
    for step, text in printed.items():
        print(f"  {step}: {' '.join(text.split())[:200]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="a real choice log to fit")
    log = parser.parse_args().log.resolve()
    with TemporaryDirectory() as built:
        subprocess.run(["uv", "build", "--quiet", "--out-dir", built, ROOT], check=True)
        [wheel] = Path(built).glob("*.whl")
        for kind, requirement in {"wheel": wheel.as_uri(), "git": f"git+{ROOT.as_uri()}"}.items():
            for python in PYTHONS:
                print(f"{kind}, Python {python}", flush=True)
                with TemporaryDirectory() as folder:
                    check(requirement, python, log, Path(folder))


if __name__ == "__main__":
    main()

"""Do the README and the tutorial work as written, in a new environment, from a wheel and from a git URL?"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.manual import assert_quotes, blocks

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.12", "3.13")
SUBJECTS = "asymmetric:alpha_pos=0.4+-0.13,alpha_neg=0.15+-0.07,beta=12+-4"
META_RL = "hbelief run --task partial --agent meta-rl --subjects 20 --out meta-rl.csv"


class Terminal:
    """One in which a new virtual environment is active. Nothing compiled earlier is reused."""

    def __init__(self, python: str, folder: Path) -> None:
        environment = folder / "environment"
        subprocess.run(["uv", "venv", "--quiet", "--seed", "--python", python, environment], cwd=folder, check=True)
        self.variables = {
            name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "UV_PROJECT_ENVIRONMENT")
        } | {
            "VIRTUAL_ENV": str(environment),
            "PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PYTENSOR_FLAGS": f"base_compiledir={folder / 'compiled'}",
        }

    def run(self, line: str, folder: Path, expect: int = 0) -> str:
        done = subprocess.run(["bash", "-c", line], cwd=folder, env=self.variables, capture_output=True, text=True)
        if done.returncode != expect:
            sys.exit(f"{line} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        print(f"  {' '.join(line.split())[:100]}", flush=True)
        return done.stdout + done.stderr

    def follow(self, page: Path, folder: Path) -> None:
        """Every command but the test suite, which needs the source. What the page quotes must be printed."""
        printed = ""
        for (language, text), (_, following) in pairwise([*blocks(page), ("", "")]):
            if language == "sh":
                for line in text.replace("\\\n", " ").splitlines():
                    if "pytest" not in line:
                        printed = self.run(line, folder, expect=2 if following.startswith("hbelief: ") else 0)
            elif language == "python":
                printed = self.run(f"python -c {shlex.quote(text)}", folder)
            elif language == "text":
                assert_quotes(text, printed)


def check(requirement: str, python: str, folder: Path) -> None:
    """`requirement` is a URL."""
    terminal, work = Terminal(python, folder), folder / "work"
    work.mkdir()
    terminal.run(f"pip install {shlex.quote(requirement)}", work)
    # Without this, an hbelief further along the PATH could pass for the new one.
    assert terminal.run("command -v hbelief", work).startswith(str(folder))

    terminal.run(f"hbelief run --task partial --agent {SUBJECTS} --subjects 20 --out choices.csv", work)
    terminal.follow(ROOT / "README.md", work)
    tutorial = shutil.copytree(ROOT / "docs" / "examples" / "tutorial", folder / "tutorial")
    terminal.follow(ROOT / "docs" / "tutorial.md", tutorial)
    for report in (work / "results", work / "hbelief-demo", tutorial / "results"):
        assert (report / "report.html").stat().st_size

    # The trained agents' weights lie outside the package's folder, so a build could lose them.
    terminal.run(META_RL, work, expect=2)
    terminal.run(f"uv pip install {shlex.quote(f'hbelief[torch] @ {requirement}')}", work)
    terminal.run(META_RL, work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", nargs="+", default=PYTHONS, help="the versions to try, or their paths")
    pythons = parser.parse_args().python
    with TemporaryDirectory() as built:
        subprocess.run(["uv", "build", "--quiet", "--out-dir", built, ROOT], check=True)
        [wheel] = Path(built).glob("*.whl")
        for kind, requirement in {"wheel": wheel.as_uri(), "git": f"git+{ROOT.as_uri()}"}.items():
            for python in pythons:
                print(f"{kind}, Python {python}", flush=True)
                with TemporaryDirectory() as folder:
                    check(requirement, python, Path(folder))


if __name__ == "__main__":
    main()

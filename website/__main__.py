"""Builds the site into build/site, and fails on any warning. Further arguments go to sphinx-build."""

import shutil
import sys
from pathlib import Path

from sphinx.cmd.build import build_main

from website import api, gallery
from website.manual import ROOT, gather

SOURCES, SITE = ROOT / "build" / "site-sources", ROOT / "build" / "site"


def main() -> int:
    for folder in filter(Path.exists, (SOURCES, SITE)):
        shutil.rmtree(folder)
    gather(SOURCES)
    api.write(SOURCES)
    gallery.write(SOURCES)
    folders = ["--conf-dir", Path(__file__).parent, "--doctree-dir", SOURCES / ".doctrees", SOURCES, SITE]
    return build_main(["--fail-on-warning", "--quiet", *sys.argv[1:], *map(str, folders)])


sys.exit(main())

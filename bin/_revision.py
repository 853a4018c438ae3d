"""Another revision of aia, to run beside the checkout's."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def check_out(revision: str, folder: Path) -> Path:
    """Only its package, so that the recipes and data stay the checkout's."""
    archive = subprocess.run(["git", "archive", revision, "aia"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        sys.exit(f"Cannot check out {revision}: {archive.stderr.decode().strip()}")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def python_using(package_root: Path) -> list:
    """A command for Python that imports aia from that folder, whatever is installed and wherever it is run."""
    return ["env", f"PYTHONPATH={package_root}{os.pathsep}{ROOT}", sys.executable, "-P"]

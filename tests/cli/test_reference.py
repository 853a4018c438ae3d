import re
import subprocess
import sys

from tests.support import ROOT


def test_the_command_reference_is_current():
    written = subprocess.run([sys.executable, ROOT / "bin/write-reference"], capture_output=True, check=True)
    assert written.stdout == (ROOT / "docs/commands.md").read_bytes(), (
        "Run bin/write-reference > docs/commands.md"
    )


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "datasets").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]

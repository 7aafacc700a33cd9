"""Where the backend's templates and C++ files are."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent
INCLUDE = ROOT / "include"
"""Our header, which both targets use."""
# A wheel carries the templates inside the package; a checkout keeps them beside it.
TEMPLATES = ROOT / "templates" if (ROOT / "templates").is_dir() else ROOT.parent / "templates"

"""Locates the `sql/`, `templates/` and `dags/` directories."""

from pathlib import Path


def get_asset_directory(name: str) -> Path:
    """Return the directory `name`, which is inside the package when installed, and beside it in a checkout."""
    package_directory = Path(__file__).parents[1]
    if (package_directory / name).is_dir():
        return package_directory / name
    return package_directory.parent / name

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Outside data and reference values, kept beside the checkout and never in it."""
    if not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return SHARED

import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def scratch():
    """An empty folder that other users can enter, since servers drop root."""
    folder = Path(tempfile.mkdtemp(prefix="nearmiss-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)

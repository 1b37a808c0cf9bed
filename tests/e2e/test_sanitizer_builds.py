"""A sanitizer starts before the preloaded library does, and calls its hooks meanwhile."""
import pytest

from campaigns import PROGRAMS, fuzz
from test_cover import compile_c

MOODY = PROGRAMS / "moody.nm"


@pytest.mark.parametrize("sanitizer", ["address", "undefined", "leak", "thread"])
def test_a_running_sanitizer_build_survives_its_breakpoints(sanitizer, scratch):
    server = compile_c(scratch, "moody", f"-fsanitize={sanitizer}", PROGRAMS / "moody.c")
    # ThreadSanitizer before GCC 14 cannot start where the kernel spreads addresses widely.
    result = fuzz(MOODY, scratch / "out", "--tests", 5, "--executor", "reuse",
                  server=["setarch", "-R", server], status=0)
    assert result["findings"] == []
    assert result["coverage"]["covered"] > 0

import math
import statistics
from collections.abc import Sequence


def summary(seconds: Sequence[float]) -> str:
    """The median, the nearest-rank 95th percentile and the maximum, in milliseconds."""
    ms = sorted(1000 * value for value in seconds)
    p95 = ms[math.ceil(0.95 * len(ms)) - 1]
    return f"median {statistics.median(ms):.1f} ms, p95 {p95:.1f} ms, max {ms[-1]:.0f} ms (n = {len(ms):,})"

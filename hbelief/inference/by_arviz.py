"""ArviZ's statistics, imported on first use. That takes half a second, and neither MAP nor a rerun needs them."""

from typing import Any


def array_stats() -> Any:
    from arviz_stats.base import array_stats

    return array_stats


def loo(*arguments: Any, **options: Any) -> Any:
    import arviz_stats

    return arviz_stats.loo(*arguments, **options)


def psense(*arguments: Any, **options: Any) -> Any:
    import arviz_stats

    return arviz_stats.psense(*arguments, **options)

"""A test of independence with the column totals fixed."""

from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    dolls = bz.independence("race_dolls", "columns", rows="doll", columns="child", seed=seed)
    test = dolls.chi_squared
    return {
        "chi-squared with Yates correction": {
            "statistic": test.yates_statistic,
            "p": test.yates_p_value,
        },
        "chi-squared uncorrected": {"statistic": test.statistic, "p": test.p_value},
        "BF10": dolls.bf10,
    }

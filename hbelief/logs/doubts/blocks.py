"""What to say of a log whose blocks may be only rest breaks."""

import pandas as pd

from hbelief.logs.doubts.carry_over import carry_over_in
from hbelief.logs.doubts.clocks import order_across_blocks, trials_run_on
from hbelief.logs.log import ChoiceLog
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.sheet import Sheet


def check_blocks_reset(log: ChoiceLog, sheet: Sheet, mapping: ColumnMap, notes: list[str]) -> None:
    """Stop where the choices show that values carry over, and add a note where they are too few to tell."""
    evidence = carry_over_in(log, order_across_blocks(log.table, sheet))
    if evidence is None:
        return
    rules = _without_blocks(log.table, sheet, mapping)
    unbroken = " ".join(column_option(name, rule) for name, rule in rules.items())
    if evidence.is_shown:
        raise Refusal(
            f"{sheet.name}: values would reset at each block, but the first choices of a block follow the outcomes of "
            f"the block before (z = {evidence.above_none:.1f}). If blocks are only rest breaks, pass {unbroken}. If "
            "subjects were meant to start afresh, pass --blocks-reset.",
            by_rules(**rules),
        )
    suspected = evidence.above_none > 2.5 and evidence.share > 0.5
    if suspected or (trials_run_on(log.table) and evidence.below_all < 3):
        sign = "choices may follow earlier blocks' outcomes" if suspected else "trial numbers run on"
        notes.append(
            f"Values reset at each block, though {sign} and the options keep their labels. The choices are too few "
            f"to show whether learning carries over. If blocks are only rest breaks, pass {unbroken}. If values do "
            "reset, pass --blocks-reset."
        )


def _without_blocks(table: pd.DataFrame, sheet: Sheet, mapping: ColumnMap) -> dict[str, str]:
    """The rules that join the blocks up, and keep the trials in order."""
    blocks = mapping.rules["block"].sources if "block" in mapping.rules else ("block",)
    numbers = sheet.saved_as.get("trial", "trial")
    if "trial" not in table:
        order = "none" if len(sheet.file.categories) > table["subject"].nunique() else ""
    elif trials_run_on(table) or (blocks == ("block",) and "trial" not in mapping.rules):
        order = ""
    else:
        order = ",".join([*blocks, numbers])
    return {"block": "none"} | ({"trial": order} if order else {})

"""Appendix B.1 of Schubert et al. (2024): does the asymmetry of four Llama models depend on RLHF and size?"""

import argparse

import pandas as pd

import hbelief as hb

FORMULAS = ("asymmetry ~ rlhf + size", "asymmetry ~ rlhf + size + (1 | llm)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help="their runs, with a column `llm` of names such as llama-2-70b-chat")
    runs = pd.read_csv(parser.parse_args().log, dtype={"subject": "str"}).query("llm.str.contains('llama', case=False)")
    runs = runs.assign(
        rlhf=runs["llm"].str.contains("chat"), size=runs["llm"].str.contains("70").map({True: 70, False: 7})
    )
    for formula in FORMULAS:
        result = hb.fit(runs, "asymmetric", formulas=formula)
        effects = result.effects[result.effects["quantity"].str.startswith("asymmetry")]
        print(f"\n{formula}\n{result.posterior_fits['asymmetric'].convergence}")
        print(effects.drop(columns="learner").to_string(index=False, float_format="{:.4f}".format))


if __name__ == "__main__":
    main()

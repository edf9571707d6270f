"""Small public files in the shapes that labs keep, with the counts that each must give."""

import pytest

WORDS = "--column reward=feedback:correct=1,wrong=0"
BIDS = (
    """--trial-start "trial_type.str.startswith('cue')" --column 'left=trial_type~: (.),' """
    "--column 'right=trial_type~,(.)$' --column 'side=trial_type~Press: (.+)' "
    "--column choice=side:left=left,right=right --column 'reward=trial_type:Outcome: win=1,Outcome: loss=0'"
)
FEEDER = """--trial-start "event in ['Left','Right']" --column choice=event --column "reward=any(event=='Pellet')" """
POSITIONS = (
    "--column choice=side:-1=left,0=middle,1=right --column 'forced=context < 0' --column 'context=abs(context)' "
    "--column forgone=unchosen1,unchosen2"
)


def rules(**written):
    return " ".join(f"--column '{name}={rule}'" for name, rule in written.items())


LINES = ("Subjects", "Choices", "Missed", "Forced", "Without", "Forgone", "Options", "Contexts")
CASES = {
    f"trial-within-context.csv {rules(context='split_by')}": "2 12 0 0 0 0 2 2 | 0 to 1",
    f"word-feedback.tsv {rules(context='stimulus_pair')} {WORDS}": "1 8 0 0 0 0 2 2 | 0 to 1",
    f"test-phase {rules(subject='source~sub-(..)', offered='left,right')}": "1 10 0 0 4 0 4 one | 0 to 1",
    f"no-header.csv {rules(subject=1, context=4, choice=5, reward=6)}": "2 10 0 0 0 0 2 2 | 20 to 80",
    f"eprime-log.txt {rules(context='Pair', choice='Choice.RESP', reward='Points')}": "1 5 1 0 0 0 2 2 | 0 to 1",
    f"sub-01_task-bandit_events.tsv {BIDS}": "1 4 1 0 0 0 2 one | 0 to 1",
    f"feeder-events.csv {FEEDER}": "1 6 0 0 0 0 2 one | 0 to 1",
    f"three-positions.csv {POSITIONS}": "1 5 0 2 0 11 3 2 | 10 to 75",
    f"wide {rules(reward='wins+losses')}": "3 15 0 0 0 0 4 one | -820 to 80",
    f"matrix.mat {rules(subject='subno', context='stim', reward='rew')} --missed=-1": "2 11 1 0 0 0 3 2 | 0 to 1",
    f"array.RData --axes subject,trial,column {rules(choice=1, reward=2)}": "2 10 0 0 0 0 2 one | -1 to 1",
}


@pytest.mark.parametrize("arguments", CASES, ids=lambda arguments: arguments.split()[0])
def test_counts(public, hbelief_command, arguments):
    code, out, error = hbelief_command(f"check {public}/cases/{arguments}")
    assert code == 0, error
    printed = {line.split()[0]: line[25:] for line in out.partition("\n\n")[0].splitlines()}
    counts = " ".join(printed[name].split()[0] for name in LINES)
    assert f"{counts} | {printed['Outcomes'].partition(';')[0]}" == CASES[arguments]

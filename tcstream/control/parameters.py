"""Every number that the controller's behaviour depends on, each with its reason."""

from dataclasses import dataclass

Normal = tuple[float, float]  # the mean and standard deviation of a prior


@dataclass(frozen=True)
class Parameters:
    """One set serves every desk. `benchmarks.ablation` shows what each mechanism is worth."""

    # The calibrator. Its priors are on the scale of log odds.
    intercept: Normal = (0.0, 0.7)
    """The classifier is fitted by log loss, so its scores start out near the true log odds."""
    slope: Normal = (0.9, 0.2)
    """A little under 1, as scores are more often too sure than too modest."""
    bend: Normal = (0.0, 0.3)
    """The change of slope above `knot`. Sure mail is seldom labelled, so its curve must be free to differ."""
    knot: float = 2.0
    """The score above which most mail is routed."""
    trend: Normal = (0.0, 0.3)
    """The change of intercept with age. A model with few labels is often too modest, and a later one too sure."""
    lapse: Normal = (-4.5, 1.2)
    """About 1% of the surest mail is another team's, and anything from 0.1% to 10% would be no surprise."""
    moved_share: Normal = (1.5, 2.0)
    """Wide enough for agents who move nearly every misroute, and for agents who move almost none."""
    vote: Normal = (2.2, 0.5)
    """The logarithm of how far a label on a near-duplicate outweighs the classifier: about nine times."""
    team_sd: float = 0.4
    """How far a team's intercept may stray from the desk's before its own labels say so."""
    team_lapse_sd: float = 0.6
    """The same for its lapse rate, which is high where a general team also takes a specialist's subject."""
    held_out_weight: float = 0.5
    """Held-out scores count for less than feedback, as most are of the same messages, and of hard ones."""
    held_out: int = 3000
    """The newest held-out scores that are kept. More would not narrow the margin, since live mail differs."""
    half_life: int = 5000
    """Messages after which feedback counts half: long enough to gather about a hundred spot checks."""
    max_label_noise: float = 0.04
    """The most of reviewers' labels that is put down to slips of the hand, and not to the model."""

    # The threshold.
    caution: float = 0.5
    """The margin above the target, in standard errors of the calibrator."""
    traffic: int = 500
    """The recent messages that stand for those to come. Older ones were scored by a weaker model."""
    horizon: int = 2500
    """Routed messages over which excess errors are made up for. A shorter one makes the threshold swing."""
    spend: float = 0.25
    """After a run above the target, the allowed error grows by at most this share."""
    floor: float = 0.5
    """No message is routed that is more likely wrong than right."""
    worst_error: float = 10.0
    """Nor one whose chance of error is more than this many times what the target allows."""
    min_errors: float = 1.5
    """Nothing is routed until the target would allow this many errors among the labels of sure mail."""
    refresh: int = 100
    """Decisions between two settings of the threshold, when no label comes."""

    # Spot checks.
    checks: float = 6.0
    """The check rate is this, over the number of checks that the evidence on precision is worth."""
    min_check_rate: float = 0.005
    """Enough to notice a change while outcomes are still on their way, or if agents stop moving mail."""
    max_check_rate: float = 0.12
    """For a new desk. Above this, holding more mail costs fewer reviews than checking it."""
    watch_check_rate: float = 0.25
    """For a team under suspicion, so that a few more messages settle the matter."""
    patience: int = 30
    """Unanswered spot checks after which the precision is unknown."""

    # The novelty test.
    novel_share: float = 0.1
    """At most this share of the labelled mail would count as unfamiliar."""
    novel_ratio: float = 0.5
    """Nor is mail unfamiliar if it has this share of the median familiarity."""

    # The change detector. Its levels are log likelihood ratios.
    team_change: float = 4.0
    """The fall in log odds that marks a team as no longer understood: from 98% right to 50%."""
    desk_change: float = 1.5
    """The fall that marks the whole desk as drifting: from 95% right to 80%."""
    watch: float = 3.0
    """One contradiction of a sure prediction reaches this, and both teams' mail is checked more until one answer
    agrees. At twice this, a team stays watched until several do.

    It also marks the first recovery after an alarm, as that is expected."""
    repeat: float = 1.5
    """What a contradiction adds by confusing the same two teams again, which by chance one in four or five does."""
    alarm: float = 9.0
    """Three in a row reach this, and the team is suspended. Chance does so once in thousands of answers."""
    stale_weight: float = 0.05
    """What labels and feedback from before a change still count for."""
    trusted_moved_share: float = 0.5
    """Mail that nobody moved teaches the classifier only if agents move more than this share of misroutes."""

    # The prediction log.
    recent: int = 4000
    """The predictions that are remembered."""
    feedback: int = 8000
    """The predictions with an answer or an outcome that are remembered."""


DEFAULTS = Parameters()

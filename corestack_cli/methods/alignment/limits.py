"""Every threshold of the check of row and class order, with its reason.

An *agreement* is a correlation. A *peer* is another model that predicts the labels, and the *usual*
agreement is the peers' median. A *spread* is the root of a model's summed variances. `_T` is a t-statistic,
`_ERRORS` a number of standard errors, and `_SHARE` a share of the thing that the reason names.
"""

# How much evidence counts.

FEWEST_ROWS = 16
"""Fewer rows than this are no evidence of anything."""
ROWS_A_CLASS = 4
"""With fewer rows for each class, any order can be made to fit."""
FALSE_ALARMS = 1e-4
"""The share of sound pools in which chance passes the critical t-statistic in any test."""
PLAUSIBLE_ERRORS = 3
"""A true agreement or mean lies this close to the measured one."""
CHANCE_T = 3.3
"""Rows in a random order reach it once in 2,000 pools."""
CHANCE_AGREEMENT = 0.15
"""More is no accident, even where few rows carry it and the t-statistic is low."""
CHANCE_NEGATIVE_ERRORS = 4
"""Further below zero, a model runs against the reference, which shuffled rows do not."""
ROUNDS = 4
"""Mending some models sharpens the consensus for the rest. It settles within this many passes."""

# Believing a negation or a class order.

NEGATION_TRIED_BELOW = 0.15
"""A model that agrees more as it is cannot be upside down."""
FLIPPED_LABEL_AGREEMENT = 0.4
"""One column of a multilabel model is weaker evidence than all of them, so it must be plainly opposed."""
FLIPPED_LABEL_EXTRA_T = 1
"""Every label is one more test."""
LEAST_GAIN = 0.05
"""The rise in correlation that a sound model can get by trading two look-alike classes."""
PLAIN_GAIN = 0.35
"""A rise that no likeness of classes explains."""
GAIN_BEYOND_SHIFT = 0.45
"""A rise that shifted inputs do not explain either."""
LARGE_MOVE_GAIN = 0.4
"""Several moves that each gain this much more than needed call for the solver, though they form no cycle."""
GAIN_ERRORS = 2
"""A smaller gain is noise, and not worth importing the solver for."""
MATCHED_SHARE = 1 / 3
"""Of the typical matched correlation. Columns that fit their new classes worse are merely noisy."""
REORDERED_SHARE = 0.5
"""Of the classes. Once so many are surely misplaced, the solver's order is taken for the rest too."""
REORDERED_SHARE_IF_WIDE = 0.9
"""The same where each class has few rows, and the solver's order is less sure."""
AMBIGUOUS_GAIN = 0.02
"""Two columns that lose less by a swap could be either way round."""

# Misplaced classes, from top classes alone.

HARDLY_RIGHT = 0.1
"""A model with a lower accuracy has all its classes or all its rows out of order."""
CONSISTENT_SHARE = 0.1
"""Of the pairs of rows of one class. Shuffled rows give both the same top class more rarely."""
FEWEST_CONFUSIONS = 2
"""One row shows no pattern."""
CONFUSIONS_A_HIT = 3
"""A sound model confuses look-alike classes too, but gets them right about as often."""
MISPLACED_SHARE = 0.1
"""Of the classes. If more are seen to be misplaced, some that were not seen will be too."""

# With labels: which models count, and what a gauge must achieve.

FLAT_SPREAD_ERRORS = 1.5
"""A training mean varies from fold to fold by about one standard error of the labels' mean."""
FLAT_OFFSET_ERRORS = 4
"""And it lies close to the labels' mean."""
PEER_T = 4
"""The most skill that is asked of a peer, however many tests there are."""
PEERS_WEIGHT = 2
"""The peers' weight over the labels' in the reference: they are less noisy, but may share a fault."""
CROSS_VALIDATION_INFLATION = 1.4
"""Folds train on each other's labels, which doubles the variance of a useless model's correlation."""
LABEL_AGREEMENT = 0.25
"""After mending. A useless model can fall a little below zero, and is not upside down for that."""
LABEL_AGREEMENT_IF_DEPENDENT = 0.4
"""Rows in groups or in time give larger chance correlations."""
CONSENSUS_SKILL_SHARE = 0.5
"""Of the peers' agreement with the labels: what is asked of a mended model in a weak pool."""
LEAST_CONSENSUS_AGREEMENT = 0.08
"""However weak the pool."""
CONSENSUS_AGREEMENT_IF_DEPENDENT = 0.3
"""Where the peers' skill may be a chance correlation itself."""
PEER_MEND_T = 4.0
"""A peer's sound folds lie above zero, so chance has further to go."""
GOOD_AGREEMENT = 0.6
"""With this in its usual fold, they lie far above zero."""
GOOD_MEND_T = 3.5
"""And chance has further still to go."""
FLIPPED_FOLD_SHARE = 0.5
"""Of the model's agreement in its usual fold. A flip mirrors that, and a fold that is merely bad does not."""
LABEL_VETO_T = -1
"""A gauge that the peers favour is dropped if the labels lean against it at all."""

# With labels: shuffled rows.

ROWS_TO_CALL_SHUFFLED = 50
"""In fewer, a sound model can agree with nothing by bad luck."""
WORKING_AGREEMENT = 0.4
"""Working models of real pools agree at least this much with the rest."""
OPPOSED_AGREEMENT = -0.1
"""Cross-validation alone pulls a useless model a little below zero."""
WEAK_SPREAD_RATIO = 0.3
"""A model with less of its peers' spread admits that it knows little, which shuffled rows would not."""
SOME_AGREEMENT, SOME_AGREEMENT_SHARE = 0.2, 1 / 3
"""A model that has this, or this share of the usual agreement, is weak and not shuffled."""
NEAR_EXPECTED_SHARE = 0.75
"""Of the expected agreement. A model that may plausibly have more is in no doubt."""
SHUFFLED_SHARE = 0.45
"""Of the usual agreement. A model is surely shuffled only if it cannot plausibly have more."""
SHUFFLED_HARD_AGREEMENT = 0.15
"""Hard labels have a wide spread however little they know, so they must know nothing."""
WEAK_POOL_AGREEMENT = 0.15
"""Peers that agree less prove nothing against a model."""
OVERFITTED_SPREAD_RATIO = 1.5
"""In a weak pool, a model with more of its peers' spread is overfitted, and needs no other explanation."""
SHUFFLED_PAIR_SHARE = 0.5
"""Of the usual agreement squared, which is what two peers share. A weak model cannot be asked for more."""
SOUND_FOLD_AGREEMENT = 0.3
"""A fold with more is not shuffled, and one is suspected only where the model and its peers reach it."""
FOLD_SPREAD_SHARE = 0.6
"""Of the model's spread. Shuffling keeps a fold's spread, where failed training narrows it."""
SHUFFLED_FOLD_SHARE = 0.7
"""Of the expected agreement. A fold that may plausibly have more is only unlucky."""
ROWS_TO_DOUBT_LABELS = 4 * FEWEST_ROWS
"""In fewer, a sound pool can show no skill by bad luck."""
CONFIDENT_SPREAD_SHARE = 0.9
"""Of the labels' spread. Probabilities with more claim to be right nearly always."""
CLAIMED_SKILL_SHARE = 0.5
"""Of the skill that the models' spread claims. With less the labels are shuffled, whatever luck gave."""

# Without labels: against the out-of-fold profile.

LEAST_EXPECTED = 0.15
"""Models that agreed less than this out of fold say nothing about each other."""
LEAST_EXPECTED_TO_DOUBT = 0.25
"""With less, a change of inputs can take all of a model's agreement."""
EXPECTED_ERRORS = 2
"""The out-of-fold agreement was measured on a sample too."""
UNRELATED_ERRORS, UNRELATED_RANGE = 3.5, (0.08, 0.45)
"""So close to zero, a model is unrelated. The range bounds that for huge or tiny batches."""
OPPOSED_AGREEMENT_IF_NEW = -0.2
"""Shifted inputs can pull a sound model a little below zero."""
LEAST_SPREAD_RATIO, MOST_SPREAD_RATIO = 0.7, 1.3
"""Inputs of the same kind keep a model's spread between these multiples of what it was."""
PROFILE_DRIFT = 0.15
"""And its mean within so many spreads, beside the luck of the rows."""
ROWS_TO_SEE_NO_SHIFT = 3 * FEWEST_ROWS
"""In fewer, shifted inputs can fit the profiles by luck."""
KEPT_AGREEMENT_SHARE = 0.85
"""Of the agreement out of fold. With less, the inputs have changed, or an order has not restored it."""
KEPT_SPREAD_RATIO = 0.6
"""If the other models have narrowed further, the inputs have changed."""
MENDED_AGREEMENT_SHARE = 0.6
"""Of the agreement out of fold. Enough for a negation or a gain that no change of inputs explains."""
NARROW_SPREAD_RATIO = 0.5
"""Rows that are told apart less well than this, as in a batch of one class, can agree either way."""
SHIFTED_EXTRA_GAIN = 0.2
"""On inputs of another kind, a sound model confuses classes more."""
UNDO_REPAIR_T = 2
"""A file may have been mended since, so its out-of-fold repair yields to modest evidence."""

# Without labels: the class balance. A drift is how many spreads a mean may move, beside the luck of the rows.

BALANCE_DRIFT = 0.1
"""The means are restored if they are this close to the old ones."""
EXACT_DRIFT = 0.05
"""A mirror image is this close, which a change of balance seldom is."""
RUNNER_UP_RATIO = 2
"""The balance decides only if every other choice is this many times further off."""
MIRRORED_RATIO, MIRRORED_DRIFT = 3, 0.3
"""Means are suspected if they are this many times further off than their mirror image, and this much more."""
MIRRORED_OFFSET = 1
"""They are surely mirrored only if they are off by this many spreads: near the middle, both ways fit."""
MIRRORED_SPREAD_RATIOS = 0.75, 1.15
"""A mirror image keeps the spread, which a change of balance does not."""
NEARLY_HARD_SHARE = 0.8
"""Of the variance of hard labels. Above it, a change of balance does keep the spread."""
ROWS_TO_TRUST_BALANCE = 100
"""A smaller batch may have been picked from one class."""
PERMUTED_RATIO = 4
"""Means are suspected if they are this many times further off than they are once sorted."""

"""The experiments of He, Mineiro and Karampatziakis (2016)."""

# What the paper leaves open in both experiments, and how `--paper` settles it.
ALGORITHM_CHOICES = [
    "The selector's learning rate is VW's default of 0.5 at the paper's 16 million episodes, and falls in proportion "
    "with fewer, because a short run does not settle at the default rate. It is never below 2 divided by the square "
    "root of the number of episodes, or 0.5 divided by that root under the zero-one loss.",
    "The selector's features are rescaled: scores are capped at 8 and divided by 4, the KL divergence is halved, and "
    "the number of parts is on a log scale. That replaces VW's own normalisation, which gives huge weights to a "
    "feature that starts near zero, as the KL divergence does.",
    "When actions tie, the reference stops if it can. Otherwise it takes the part that makes the true label likeliest.",
    "The average policy is the mean of the weights, and not a random draw among the past policies, so that a model "
    "always gives the same answer.",
]
# Where `--paper` differs from the paper in both experiments, and why.
ALGORITHM_DEPARTURES = [
    "The predictor is fine-tuned on every state that an episode's purchases lead to, as the paper's text says. Line 14 "
    "of its Algorithm 2 names only the last state, which leaves the predictor poor on the early ones.",
]

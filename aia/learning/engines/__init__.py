"""Lines 3 to 20 of Algorithm 2 of He et al., on VW's csoaa reduction or inside VW's own search.

Given one episode at a time and reference roll-outs, the two engines learn the same weights to the last bit.
With learned roll-outs they differ a little, since VW updates the policy between the steps of an episode.
"""

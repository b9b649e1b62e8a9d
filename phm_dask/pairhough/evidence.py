"""The names of the columns of evidence that a candidate's score is made from."""

SVM = "svm"  # the margin of its class's linear SVM
MLP = "mlp"  # the refiner's log-odds that it is an object
PAIR_VOTES = "pair votes"  # their log density at the box
SMALLNESS = "smallness"  # log size, where that is less than in training
LARGENESS = "largeness"  # minus the log of how much larger it is than any training object
OUTSIDE = "outside"  # the share of the box beyond the border, which excuses weaker evidence
DENSE_VOTES = "dense votes"  # the log-odds of the strongest one at the box
SURE_VOTE = "sure dense vote"  # how far that lies above a limit, which the other column keeps to
MATCH = "match"  # for a match of texture, which has no other evidence: see `Search.matches`
COLOUR = "colour"  # the log-odds that the box's colours and brightness are an object's
SIZE = "size"  # the log-likelihood of the box's size; it tells only classes apart
RANKER = "ranker"  # all of the above, as the ranker weighed them
NETWORK = "network"  # the log-odds from a pretrained network's features
MASK_FIT = "mask fit"  # how well the box fits its class's mask in a semantic segmentation
MASK_COVER = "mask cover"  # the log of the share of the box which that mask covers

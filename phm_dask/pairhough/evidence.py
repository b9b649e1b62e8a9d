"""The names of the columns of evidence that a candidate's score is made from."""

SVM = "svm"  # the margin of its class's linear SVM
MLP = "mlp"  # the refiner's log-odds that it is an object
PAIR_VOTES = "pair votes"  # their log density at the box
SMALLNESS = "smallness"  # log size, where that is less than in training

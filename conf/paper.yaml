# The Pair Hough Model as published (Liu, Huang, Liu and Lang): phm train DATA --config conf/paper.yaml
# Add --set pairs.single=true for PHMs, in which key points vote alone.
features:
  extractor: sift
  zoom: 1.0
codebook:
  kind: tree               # section 3.1
  informative_only: false
pairs:
  reach: 5                 # near and far pairs: kinds 1 and 2 of figure 3
  context: 0.25            # pairs that are partly outside the object: kinds 3 and 4
voting:
  folded: true             # four orientation spaces, section 3.3.2
  sweep: false
ranking:
  refine: false            # HOG and a linear SVM alone, section 4.2
training:
  headings: labelled
  views: pose              # section 5.2.1
  mirror: false
  augment: false

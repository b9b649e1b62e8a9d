# The Pair Hough Model as published (Liu, Huang, Liu and Lang): see docs/paper.md.
#     phm train DATA -o MODEL --config conf/paper.yaml
# Add --set pairs.single=true for PHMs, in which key points vote alone.
features:
  extractor: sift
  zoom: 0.5                # undoes OpenCV's doubling, which gives table 4's numbers of key points
codebook:
  kind: tree               # section 3.1
  words: 80
  informative_only: false
pairs:
  reach: 6                 # near and far pairs: kinds 1 and 2 of figure 3
  partners: 1024           # all pairs, section 3.2
  context: 0.25            # pairs that are partly outside the object: kinds 3 and 4
  proposals: 300
voting:
  folded: true             # four orientation spaces, section 3.3.2
  bandwidth: 0.15          # h0 and q of eq. 11
  density_power: 0.5
ranking:
  refine: false            # a series of boxes, HOG and linear SVMs: section 4.2
training:
  headings: labelled
  views: pose              # section 5.2.1
  mirror: false
  augment: false

# Every setting, at its default. Use a copy with --config, or change one with --set key=value.
# null means "decide from the training data". Only bands, search and tiles can change after training.
random_state: 0
bands: null                # of a multiband image, counted from 1, such as [4, 3, 2]
pretrained: false          # true, or a network's name on the hub, or its folder: docs/pretrained.md

search:
  min_size: null           # the longer side in pixels; 0.4 times a class's smallest example
  max_size: null           # twice its largest, or three times if all had about one size
  min_angle: 0.0           # clockwise from min_angle to max_angle, so -30 to 30 is near upright
  max_angle: 360.0

tiles:                     # docs/cluster.md
  size: null               # a tile's side in pixels, overlap included
  overlap: null            # pixels that neighbouring tiles share

features:                  # docs/features.md
  extractor: dog           # or sift, orb, brisk, harris-laplace, harris-hessian, surf, or your own
  zoom: null               # images are resized by this before key points are found
  contrast: null           # a key point's least response, in grey levels of 255
  upright: false           # true describes key points unrotated, and gives up rotation
  fixed_point: true        # the scale space of dog is in int16, which is quicker

# The detector: docs/detector.md
codebook:
  kind: kmeans             # or tree, the paper's coding tree
  words: null
  informative_only: true   # drop words that are no likelier on objects than elsewhere

pairs:
  single: false            # true makes key points vote alone: the paper's PHMs
  reach: 4                 # octaves of distance, relative to a key point's scale, that pairs span
  partners: 32             # the most that one key point is paired with
  nearest_first: true      # false takes them in reading order, which depends on the rotation
  context: 0.0             # also learn from points this many sizes outside the box
  proposals: 200           # modes of their votes that are kept in any image; large ones keep more

voting:
  folded: false            # true uses the paper's four spaces of angles modulo 180°
  bandwidth: null          # h0 of eq. 11
  density_power: null      # q of eq. 11
  dense: null              # every cell of the image votes too; null means wherever ranking.refine is on
  sweep: null              # true also proposes by sliding HOG templates, which is several times slower

ranking:
  refine: true             # false ranks by HOG and linear SVMs alone, as the paper does
  colour: true             # colour and brightness rescore the refined boxes
  effort: 1.0              # multiplies the networks' training steps; below 1, their samples too

training:
  headings: auto           # labelled trusts the labels' angles; discover always aligns the objects
  views: auto              # auto clusters the boxes' shapes; pose uses VOC's pose tags; or one
  mirror: null             # also learn from mirror images
  augment: true            # also learn from rotated, rescaled, distorted and pasted copies

weak:                      # docs/weak.md
  patches: dense           # or keypoints, from features.extractor
  words: 1000
  burst: 0.5               # each of a word's n patches weighs n to minus this
  compensate: true         # the 16 patches of a common word that vote weigh as much as all did
  order: 3                 # patches in a feature; 1 is a bag of words
  combined: true           # add the lower orders
  mu: 1.0                  # in the combined kernel, order n weighs mu^(1 - n)
  normalisation: root      # or cosine, or the paper's l1
  invariance: null         # translation, scale or rotation; each includes those before it
  colour: null             # how much a difference in colour weakens a vote; 0 ignores colour
  cell: 32.0               # pixels of translation in a Hough bin
  scale_step: 0.5          # octaves in a Hough bin
  cost: null               # the SVM's C
  mirror: true             # also learn from mirror images, for classes that are not handed
  windows: votes           # or the paper's subwindow search: integral or branch_and_bound
  classify_by_windows: true  # add the best window's evidence to the SVM's score
  window_power: null       # a subwindow's score is its sum over its patch count to this power

# High-order features as published (Zhang and Chen):
#     phm train DATA -o MODEL --weak --config conf/high-order-paper.yaml
features:
  extractor: harris-hessian
  zoom: 1.0
weak:
  patches: keypoints
  words: 500               # for Caltech and Graz; 1000 for PASCAL
  burst: 0                 # every patch counts once
  compensate: false
  order: 3
  combined: false          # the paper's localisation figures are for order 3 alone
  normalisation: l1        # eq. 1
  invariance: scale
  colour: 0
  cell: 16
  mirror: false
  windows: integral        # section 3.2, with one aspect ratio
  window_power: 0          # eq. 4; eq. 6 is 1, which always prefers the smallest window
  classify_by_windows: false

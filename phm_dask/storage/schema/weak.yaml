# What a weak model stores. __init__.py explains the notation.
records:
  HighOrderModel:
    builds: phm_dask.highorder.model:HighOrderModel
    fields:
      encoder: Encoder
      supports: SupportVectors
      classes: list of WeakClass
      for_grey: HighOrderModel | none
      pretrained: NetworkSvms | none
      network_gain: NetworkGain | none

  WeakSettings:
    builds: phm_dask.settings.weak:WeakSettings

  Encoder:
    builds: phm_dask.highorder.encoding:Encoder
    fields:
      extractor: PatchExtractor
      codebook: KMeansCodebook

  PatchExtractor:
    builds: phm_dask.highorder.encoding:PatchExtractor
    fields:
      zoom: float
      features: FeatureSettings
      weak: WeakSettings
      oblique_padding: bool

  SupportVectors:
    builds: phm_dask.highorder.support_vectors:SupportVectors
    fields:
      kernel: HighOrderKernel
      patches: PatchSets
      factors: float64[supports, orders]
      coefficients: float64[supports, classes]

  HighOrderKernel:
    builds: phm_dask.highorder.high_order_kernel:HighOrderKernel
    fields:
      settings: WeakSettings

  PatchSets:
    builds: phm_dask.highorder.patches:PatchSets
    fields:
      words: int32[patches]
      rows: float32[patches, 5 or 8]
      offsets: int64[images + 1]

  WeakClass:
    builds: phm_dask.highorder.model:WeakClass
    fields:
      label: str
      locator: VotingLocator | SubwindowLocator
      window_calibration: Calibration
      image_calibration: Calibration
      size_range: list of float
      mirrors: bool
      sides: list of float
      images: int
      cost: float
      accuracy: float

  VotingLocator:
    builds: phm_dask.highorder.localisation.locators:VotingLocator
    fields:
      exemplars: Exemplars
      template: WindowTemplate

  Exemplars:
    builds: phm_dask.highorder.localisation.exemplars:Exemplars
    fields:
      patches: PatchSets
      windows: float64[images, 5]

  WindowTemplate:
    builds: phm_dask.highorder.localisation.window_template:WindowTemplate
    fields:
      weights: float32[rows, columns, channels]
      bias: float

  SubwindowLocator:
    builds: phm_dask.highorder.localisation.locators:SubwindowLocator
    fields:
      width: float
      height: float
      power: float
      baseline: float | none

  NetworkSvms:
    builds: phm_dask.highorder.pretrained:NetworkSvms
    fields:
      network: Network
      encoder: NetworkEncoder
      supports: SupportVectors
      weights: float64[vector, classes]
      calibrations: list of Calibration

  NetworkEncoder:
    builds: phm_dask.highorder.pretrained:NetworkEncoder
    fields:
      codebook: KMeansCodebook
      usual_peaks: float32[channels]

constants:
  phm_dask.features.dense:PATCH: 18
  phm_dask.features.dense:_SAMPLES: 12
  phm_dask.features.dense:_STRIDE: 6
  phm_dask.features.dense:_CELLS: 3
  phm_dask.features.dense:_BINS: 8
  phm_dask.features.dense:_CLEAR: 6.0
  phm_dask.features.dense:_FLAT: 1.0
  phm_dask.features.dense:_ANGLE_SIGMA: 1.5
  phm_dask.features.harris_hessian:_FIRST_STEP: 2
  phm_dask.features.harris_hessian:_CONTEXT: 1.5
  phm_dask.highorder.colour:_UNITS: [160.0, 40.0, 40.0]
  phm_dask.highorder.colour:_REACH: 3.0
  phm_dask.highorder.encoding:MAX_PIXELS: 400000
  phm_dask.highorder.encoding:_MIN_PIXELS: 50000
  phm_dask.highorder.high_order_kernel:ANGLE_BINS: 15
  phm_dask.highorder.high_order_kernel:_OCTAVES: 4
  phm_dask.highorder.patches:_MAX_PER_WORD: 16
  phm_dask.highorder.pretrained:_FRAME: 224
  phm_dask.highorder.pretrained:_SIDES: [224, 308]
  phm_dask.highorder.pretrained:_MOST_ASPECT: 4.0
  # The calibrations were fitted to the scores that these give.
  phm_dask.highorder.localisation.exemplars:_VOTES: 600
  phm_dask.highorder.localisation.exemplars:_THINNING: 1.15
  phm_dask.highorder.localisation.window_votes:_PLACE: 0.3
  phm_dask.highorder.localisation.window_votes:_SIZE: 0.4
  phm_dask.highorder.localisation.window_votes:_ANGLE: 0.6
  phm_dask.highorder.localisation.locators:_CELLS_ACROSS: 6
  phm_dask.highorder.localisation.locators:_MIN_LOG_ODDS: -12.0

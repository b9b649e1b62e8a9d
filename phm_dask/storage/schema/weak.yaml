# What a weak model stores. __init__.py explains the notation.
records:
  HighOrderModel:
    builds: phm_dask.highorder.model:HighOrderModel
    fields:
      encoder: Encoder
      supports: Supports
      classes: list of WeakClass

  WeakSettings:
    builds: phm_dask.settings.weak:WeakSettings

  Encoder:
    builds: phm_dask.highorder.views:Encoder
    fields:
      describer: Describer
      codebook: KMeansCodebook

  Describer:
    builds: phm_dask.highorder.views:Describer
    fields:
      zoom: float
      features: FeatureSettings
      weak: WeakSettings

  Supports:
    builds: phm_dask.highorder.supports:Supports
    fields:
      kernel: Kernel
      patches: PatchSets
      factors: float64[supports, orders]
      coefficients: float64[supports, classes]

  Kernel:
    builds: phm_dask.highorder.kernel:Kernel
    fields:
      settings: WeakSettings

  PatchSets:
    builds: phm_dask.highorder.patches:PatchSets
    fields:
      words: int32[patches]
      rows: float32[patches, 5]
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
    builds: phm_dask.highorder.locators:VotingLocator
    fields:
      exemplars: Exemplars
      template: WindowTemplate

  Exemplars:
    builds: phm_dask.highorder.exemplars:Exemplars
    fields:
      patches: PatchSets
      windows: float64[images, 5]

  WindowTemplate:
    builds: phm_dask.highorder.template:Template
    fields:
      weights: float32[rows, columns, channels]
      bias: float

  SubwindowLocator:
    builds: phm_dask.highorder.locators:SubwindowLocator
    fields:
      width: float
      height: float

constants:
  phm_dask.features.dense:PATCH: 18
  phm_dask.features.dense:_SAMPLES: 12
  phm_dask.features.dense:_STRIDE: 6
  phm_dask.features.dense:_CELLS: 3
  phm_dask.features.dense:_BINS: 8
  phm_dask.highorder.kernel:ANGLE_BINS: 15
  phm_dask.highorder.kernel:_OCTAVES: 4
  phm_dask.highorder.patches:_MOST_OF_A_WORD: 16

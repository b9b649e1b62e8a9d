# What both kinds of model store. __init__.py explains the notation.
records:
  FeatureSettings:
    builds: phm_dask.settings.features:FeatureSettings

  KMeansCodebook:
    builds: phm_dask.features.codebook:KMeansCodebook
    fields:
      projection: float32[descriptor, dimensions]
      centres: float32[words, dimensions]

  Calibration:
    builds: phm_dask.detection.calibration:Calibration
    fields:
      weights: float64[evidence]
      bias: float

  Network:
    builds: phm_dask.features.network:Network
    fields:
      name: str
      architecture: str
      fixed_size: bool
      patch: int
      mean: list of float
      spread: list of float
      tensors: list of str
      ends: int64[tensors]
      weights: float32[values]

  NetworkGain:
    builds: phm_dask.detection.network_gain:NetworkGain
    fields:
      network: str
      without: float
      least_gain: float
      with_network: float

constants:
  phm_dask.features.hog:BINS: 12
  phm_dask.features.hog:CHANNELS: 20
  phm_dask.features.hog:_NOISE: 2.0
  phm_dask.features.scale_space:STEPS: 3
  phm_dask.features.scale_space:FIRST_SIGMA: 0.9
  phm_dask.features.scale_space:_CAMERA_SIGMA: 0.5
  phm_dask.features.sift:_ANGLE_BINS: 24

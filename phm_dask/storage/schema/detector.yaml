# What a detector stores. __init__.py explains the notation.
records:
  PairHoughModel:
    builds: phm_dask.pairhough.model:PairHoughModel
    fields:
      shrink: float
      voter: Voter
      swept: int64[swept views]
      ranker: Ranker
      max_iou: float
      quality: Quality | none

  PairSettings:
    builds: phm_dask.settings.detector:PairSettings

  Category:
    builds: phm_dask.pairhough.categories:Category
    fields:
      label: str
      count: int
      headings: str
      symmetry: int
      likeness: float32[rotations]
      mirror: str | none
      roundness: float
      smallest: float
      largest: float
      log_size: float
      log_size_spread: float

  Views:
    builds: phm_dask.pairhough.categories:Views
    fields:
      classes: int64[views]
      aspects: float64[views]
      small: float64[views]

  Voter:
    builds: phm_dask.pairhough.voter:Voter
    fields:
      features: FeatureSettings
      dull: float
      vocabulary: Vocabulary
      pairing: PairSettings
      table: VotingTable
      views: Views
      gains: float64[views]
      folded: bool
      bandwidth: float
      density_power: float
      least_density: float
      sure_density: float

  Vocabulary:
    builds: phm_dask.pairhough.voter:Vocabulary
    fields:
      codebook: KMeansCodebook | CodingTree
      renumbered: int32[words]
      weights: float32[words]

  CodingTree:
    builds: phm_dask.features.coding_tree:CodingTree
    fields:
      normals: float32[tests, descriptor]
      offsets: float32[tests]
      children: int32[tests, 2]

  VotingTable:
    builds: phm_dask.pairhough.table:VotingTable
    fields:
      keys: int64[keys]
      offsets: int32[keys + 1]
      rows: int16[votes, 6]

  Template:
    builds: phm_dask.pairhough.templates:Template
    fields:
      weights: float32[folds, rows, columns, channels]
      biases: float32[folds]

  Ranker:
    builds: phm_dask.pairhough.ranking:Ranker
    fields:
      categories: list of Category
      views: Views
      templates: list of Template
      refiners: list of Refiner
      calibration: Calibration

  Refiner:
    builds: phm_dask.pairhough.refiner:Refiner
    fields:
      window: Window
      weights: float32[folds, hidden + views, inputs]
      biases: float32[folds, hidden + views]
      output_weights: float32[folds, outputs, hidden]
      output_biases: float32[folds, outputs]

  Window:
    builds: phm_dask.pairhough.refiner:Window
    fields:
      grid: Grid
      margin: float

  Grid:
    builds: phm_dask.features.hog:Grid
    fields:
      rows: int
      columns: int
      samples: int

  Quality:
    builds: phm_dask.pairhough.summary:Quality
    fields:
      objects: int64[classes]
      average_precision: float64[classes]
      proposal_recall: float64[classes]
      precision: float
      recall: float
      unlabelled: int

constants:
  phm_dask.pairhough.folds:FOLDS: 3
  phm_dask.pairhough.pairs:NEAREST: 0.75
  phm_dask.pairhough.pairs:ANGLE_BINS: 8
  phm_dask.pairhough.table:UNIT: 64
  phm_dask.pairhough.table:ROW: [centre_x, centre_y, axis_x, axis_y, view, fold]

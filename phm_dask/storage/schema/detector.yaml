# What a detector stores. __init__.py explains the notation.
records:
  PairHoughModel:
    builds: phm_dask.pairhough.model:PairHoughModel
    fields:
      shrink: float
      mix: list of float
      voter: Voter
      dense: DenseVoter | none
      swept: int64[swept views]
      ranker: Ranker
      max_iou: float
      uses_colour: bool
      nms_decay: float
      quality: Quality | none
      rescorer: Rescorer | none
      network_gain: NetworkGain | none

  PairSettings:
    builds: phm_dask.settings.detector:PairSettings

  Category:
    builds: phm_dask.pairhough.categories:Category
    fields:
      label: str
      count: int
      headings: str
      symmetry: int
      likeness: float32[rotations] as self_similarity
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
    builds: phm_dask.pairhough.proposals.voter:Voter
    fields:
      features: FeatureSettings
      dull: float as low_contrast
      gamma: float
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
      chance_density: float

  Vocabulary:
    builds: phm_dask.pairhough.proposals.voter:Vocabulary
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
    builds: phm_dask.pairhough.proposals.table:VotingTable
    fields:
      keys: int64[keys]
      offsets: int32[keys + 1]
      rows: int16[votes, 6]

  DenseVoter:
    builds: phm_dask.pairhough.proposals.dense:DenseVoter
    fields:
      layers: list of Layer
      views: Views
      finest: float
      usual_least: float
      most_votes: int

  Layer:
    builds: phm_dask.pairhough.proposals.dense:Layer
    fields:
      weights: float32[side, side, channels, filters]
      biases: float32[filters]

  Template:
    builds: phm_dask.pairhough.templates:HogTemplate
    fields:
      weights: float32[folds, rows, columns, channels]
      biases: float32[folds]
      rim: int

  Ranker:
    builds: phm_dask.pairhough.ranking.ranker:Ranker
    fields:
      categories: list of Category
      views: Views
      templates: list of Template
      refiners: list of Refiner
      colour: Refiner | none
      evidence: list of str
      calibration: Calibration
      class_evidence: list of str
      class_weights: list of float
      cascade: Cascade
      mirrored: bool
      series: BoxSeries

  BoxSeries:
    builds: phm_dask.pairhough.ranking.box_series:BoxSeries
    fields:
      steps: list of SeriesStep

  SeriesStep:
    builds: phm_dask.pairhough.ranking.box_series:SeriesStep
    fields:
      share: float
      max_iou: float
      reach: float
      samples: int
      scales: list of float
      rotation: float
      shift: float

  Cascade:
    builds: phm_dask.pairhough.ranking.cascade:Cascade
    fields:
      proposals: float
      shares: list of float
      hopeless: float
      thrifty: bool

  Refiner:
    builds: phm_dask.pairhough.ranking.refiner:Refiner
    fields:
      window: Window | ColourDescriptor as descriptor
      weights: float32[folds, hidden + views, inputs]
      biases: float32[folds, hidden + views]
      output_weights: float32[folds, outputs, hidden]
      output_biases: float32[folds, outputs]

  Window:
    builds: phm_dask.pairhough.ranking.descriptors:HogDescriptor
    fields:
      grid: Grid
      margin: float

  ColourDescriptor:
    builds: phm_dask.pairhough.ranking.descriptors:ColourDescriptor
    fields:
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
      scenes: int | none

  Rescorer:
    builds: phm_dask.pairhough.pretrained.rescorer:Rescorer
    fields:
      descriptor: NetworkDescriptor
      room: Room
      weights: float32[outputs, features]
      biases: float32[outputs]
      damping: float
      calibration: Calibration
      class_weights: float64[evidence]
      segmenter: Segmenter | none
      mask_head: FoldMlps | none
      mask_gains: float64[deltas]
      tightening: Tightening

  Segmenter:
    builds: phm_dask.pairhough.pretrained.segmenter:Segmenter
    fields:
      step: float
      mlps: FoldMlps

  FoldMlps:
    builds: phm_dask.pairhough.pretrained.mlps:FoldMlps
    fields:
      hidden: float32[members, features, units]
      output: float32[members, units, outputs]

  Tightening:
    builds: phm_dask.pairhough.pretrained.crowding:Tightening
    fields:
      slope: float
      usual: float

  NetworkDescriptor:
    builds: phm_dask.pairhough.pretrained.descriptor:NetworkDescriptor
    fields:
      network: Network
      width: int
      height: int
      margin: float
      deep: bool

  Room:
    builds: phm_dask.pairhough.pretrained.selection:Room
    fields:
      doubtful: list of int
      usual_pixels: float

constants:
  phm_dask.pairhough.pretrained.descriptor:_CELLS: 4
  phm_dask.pairhough.pretrained.descriptor:_EARLY_CELLS: 5
  phm_dask.pairhough.pretrained.descriptor:_OUTSIDE: [120, 120, 120]
  phm_dask.pairhough.pretrained.rescorer:_UNSEEN: -9.0
  phm_dask.pairhough.pretrained.selection:_PROPOSED: -1.0
  phm_dask.pairhough.pretrained.rescorer:_LEAST_COVER: 0.01
  phm_dask.pairhough.pretrained.segmenter:CELL: 8
  phm_dask.pairhough.pretrained.masks:GRID: 12
  phm_dask.pairhough.pretrained.masks:_MARGIN: 0.8
  phm_dask.pairhough.pretrained.crowding:_MARGIN: 0.3
  phm_dask.pairhough.pretrained.crowding:_MOST_CROWDING: 0.5
  phm_dask.features.network:_EARLY_STRIDE: 16
  phm_dask.pairhough.folds:FOLDS: 3
  phm_dask.pairhough.proposals.pairs:NEAREST: 0.75
  phm_dask.pairhough.proposals.pairs:ANGLE_BINS: 8
  phm_dask.pairhough.proposals.table:UNIT: 64
  phm_dask.pairhough.proposals.table:ROW: [centre_x, centre_y, axis_x, axis_y, view, fold]
  phm_dask.pairhough.proposals.voter:_NO_SUPPORT: 0.05
  phm_dask.pairhough.proposals.modes:ANGLE_BANDWIDTH: 30.0
  phm_dask.pairhough.templates:SAMPLES: 4
  phm_dask.pairhough.ranking.descriptors:SHAPE_STEPS:
    [-2.4, -2.1, -1.8, -1.5, -1.2, -0.9, -0.6, -0.3, 0, 0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 2.1]
  phm_dask.pairhough.ranking.descriptors:SHAPE_RAMP: 0.6
  phm_dask.pairhough.ranking.box_coder:SHIFT_UNIT: 0.08
  phm_dask.pairhough.ranking.box_coder:SCALE_UNIT: 0.16
  phm_dask.pairhough.ranking.box_coder:ANGLE_UNIT: 14.0
  phm_dask.pairhough.ranking.refiner:BACKWARDS: 5
  phm_dask.features.channels:CELL: 3
  phm_dask.features.channels:CHANNELS: 12
  phm_dask.features.channels:QUANTUM: 0.03125
  phm_dask.features.channels:_SURROUNDINGS: 5
  phm_dask.features.channels:_NOISE: 1.2
  phm_dask.features.channels:_HALF_CHROMA: 24.0
  phm_dask.features.colour:SIDE: 16
  phm_dask.features.colour:CELLS: 4
  phm_dask.features.colour:RIM: 2
  phm_dask.features.colour:LUMA_BINS: 3
  phm_dask.features.colour:CHROMA_BINS: 5
  phm_dask.features.colour:CONTRAST_BINS: 8
  phm_dask.features.colour:HALF_CHROMA: 0.22
  phm_dask.pairhough.proposals.dense:ALONG: 8
  phm_dask.pairhough.proposals.dense:STRIDE: 2
  phm_dask.pairhough.proposals.dense:RIM: 5
  phm_dask.pairhough.proposals.dense:HEADING: 5
  phm_dask.pairhough.proposals.dense:HARMONICS: [1, 2, 4]
  phm_dask.pairhough.proposals.dense:NO_VOTE: -4.0
  phm_dask.pairhough.ranking.scorer:_SURE_VOTE: 0.5
  phm_dask.pairhough.ranking.scorer:_MOST_COLOUR: 4.0

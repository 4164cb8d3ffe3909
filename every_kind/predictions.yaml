# Written by corestack.
format: 1
oof:
  task: multiclass
  models: [m0, m1, m2]
  rows: 60
  classes: ["0", "1", "2"]
  folds: 0
  time_ordered: false
  metric: log_loss
  scores:
    m0: 0.6754861467289714
    m1: 0.7762380439085186
    m2: 0.8905727143817653
  remarks: {}
  labels_file: "labels.npy"
  columns: {}
  joined_by: position
  sources:
    m0:
      files: ["m0.npy"]
      scale: probabilities
    m1:
      files: ["m1.npy"]
      scale: probabilities
    m2:
      files: ["m2.npy"]
      scale: probabilities
  gauge:
    rows: 60
    models:
      m0:
        agreement: 0.796
        spread: 0.5466
        loadings: [0.92, 0.03, -0.4]
        offset: 0.03
      m1:
        agreement: 0.722
        spread: 0.5438
        loadings: [0.87, -0.45, 0.19]
        offset: 0.053
      m2:
        agreement: 0.731
        spread: 0.5869
        loadings: [0.88, 0.42, 0.23]
        offset: 0.068
    balance: [0.2656, 0.3633, 0.3712]
    repairs: []
    aligned_mass:
      before: 0.792
      after: 0.792
    unchecked: []
  warnings: []
  settings:
    seed: 0
    labels: "labels.npy"
    label_col: null
    id_col: []
    pred_col: []
    model_col: null
    positive: null
    folds: null
    fold_col: null
    group_col: null
    weight_col: null
    time_ordered: false
    costs: null
    task: null
    ignore_label: null
    align: false
    trust: []
    on_missing: refuse
    compress: false
prune:
  recipe: auto
  metric: log_loss
  similarity: cka
  rule: auto
  tau: 0.9999
  retained: [m0, m1, m2]
  dropped: {}
  rows: 60
  best_single: m0
  scores:
    m0: 0.6754861467289714
    m1: 0.7762380439085186
    m2: 0.8905727143817653
  mean_score: 0.6498644736765199
  curve:
  - models: 3
    loss: 0.6396286043932359
  - models: 2
    loss: 0.6467715288925929
    removed: m2
  - models: 1
    loss: 0.6765503764209118
    removed: m1
  settings:
    seed: 0
    recipe: auto
    metric: log_loss
    estimator: block
fit:
  recipe: auto
  metric: log_loss
  lambda_star: 0.21374544192234493
  lambda_floored: false
  degrees_of_freedom: 2.9914973754380423
  folds: 5
  learners:
    mixture:
      score: 0.6965836453154989
      log_evidence: -40.67971979753219
    log_linear:
      score: 0.7176538075777678
      log_evidence: -42.27956380280642
    corrected:
      score: 0.7105849178809637
      log_evidence: -41.608164127518656
    class_wise:
      score: 0.7163824072902667
      log_evidence: -41.295129119755686
  rows: 60
  best_single: m0
  scores:
    m0: 0.6754861467289714
    m1: 0.7762380439085186
    m2: 0.8905727143817653
  mean_score: 0.6498644736765199
  settings:
    seed: 0
    recipe: auto
    metric: log_loss
blend:
  method: stacking
  weights:
    mixture: 0.4167011368037695
    log_linear: 0.18415416180857747
    corrected: 0.20566967769007424
    class_wise: 0.19347502369757882
  mean_share: 0.3076923076923077
  shares:
    m0: 0.49288983348060006
    m1: 0.30341994559006874
    m2: 0.2036902209293312
  score: 0.6711973617462988
  settings:
    seed: 0
predict:
  sources:
    m0:
      files: ["m0.npy"]
      scale: probabilities
    m1:
      files: ["m1.npy"]
      scale: probabilities
    m2:
      files: ["m2.npy"]
      scale: probabilities
  gauge:
    repairs: []
    aligned_mass:
      before: 0.896
      after: 0.896
    unchecked:
    - "Row and class order were not checked: the rows that could be compared, 10, are too few."
  warnings: []
  rows: 10
  shift:
    ratio: 0.6852671255642724
    standard_error: 0.2945714425346754
    shifted: false
    hedge: 0.0
    models: 3
  labelled: false
  settings:
    seed: 0
    uncertainty: false
    raw_text: false
    on_shift: warn
    align: false

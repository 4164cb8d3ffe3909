# Written by corestack.
format: 2
oof:
  task: regression
  models: [m0, m1, m2]
  rows: 120
  classes: [value]
  folds: 0
  time_ordered: false
  metric: rmse
  scores:
    m0: 0.8690962392776926
    m1: 1.0898727491898668
    m2: 1.2653159972225008
  remarks: {}
  labels_file: "labels.npy"
  columns: {}
  joined_by: position
  sources:
    m0:
      files: ["m0.npy"]
      scale: values
    m1:
      files: ["m1.npy"]
      scale: values
    m2:
      files: ["m2.npy"]
      scale: values
  gauge:
    rows: 120
    models:
      m0:
        agreement: 0.881
        spread: 2.138
        loadings: [0.95, 0.0, -0.31]
        offset: -0.007
        distribution:
          quantiles: [-6.67472, -4.3902, -3.14664, -1.92511, -1.08108, 0.34558, 1.13552, 2.36437, 3.58959, 4.96935,
            5.52444]
          tied: 0.0083
          hard: 0.0
      m1:
        agreement: 0.805
        spread: 2.152
        loadings: [0.91, -0.37, 0.16]
        offset: -0.026
        distribution:
          quantiles: [-5.40544, -5.23966, -3.25756, -2.08391, -1.05495, 0.125, 1.17985, 2.37084, 3.65679, 3.99068,
            5.10804]
          tied: 0.0083
          hard: 0.0
      m2:
        agreement: 0.803
        spread: 2.367
        loadings: [0.91, 0.38, 0.16]
        offset: 0.03
        distribution:
          quantiles: [-6.4242, -6.3185, -3.4365, -2.0302, -1.0107, 0.2805, 1.2318, 2.5768, 4.0867, 5.3241, 5.5949]
          tied: 0.0083
          hard: 0.0
    balance: [0.1318]
    repairs: []
    column: 0
    others: []
    centres: []
    aligned_mass:
      before: 0.855
      after: 0.855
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
    slice_col: []
    time_col: null
    time_ordered: null
    costs: null
    task: null
    quantiles: null
    hub_target: []
    ignore_label: null
    align: false
    trust: []
    drop: []
    on_missing: refuse
    compress: false
prune:
  recipe: auto
  metric: rmse
  similarity: cka
  rule: auto
  tau: 0.9999
  retained: [m0, m1, m2]
  dropped: {}
  rows: 120
  best_single: m0
  scores:
    m0: 0.8690962392776926
    m1: 1.0898727491898668
    m2: 1.2653159972225008
  mean_score: 0.6997384879914679
  curve:
  - models: 3
    loss: 0.6615951402804496
  - models: 2
    loss: 0.714707600441585
    removed: m2
  - models: 1
    loss: 0.8104489894782093
    removed: m1
  settings:
    seed: 0
    recipe: auto
    metric: rmse
    estimator: block
fit:
  recipe: auto
  metric: rmse
  lambda_star: 0.13534444996991268
  lambda_floored: false
  degrees_of_freedom: 2.9877570133726814
  folds: 5
  learners:
    simplex:
      score: 0.6930781711673171
      log_evidence: -127.76439752733188
    linear:
      score: 0.6947697213831285
      log_evidence: -137.43413763878843
    surface:
      score: 0.699289875330676
      log_evidence: -125.03118935105987
    kernel:
      score: 0.6970150519553718
      log_evidence: -125.86312491930943
    gated:
      score: 0.6989370979873362
      log_evidence: -124.80062159835782
  rows: 120
  best_single: m0
  scores:
    m0: 0.8690962392776926
    m1: 1.0898727491898668
    m2: 1.2653159972225008
  mean_score: 0.6997384879914679
  settings:
    seed: 0
    recipe: auto
    metric: rmse
blend:
  method: stacking
  weights:
    simplex: 0.23611062770388933
    linear: 0.2246681540660814
    surface: 0.17486575162614065
    kernel: 0.1901604347881825
    gated: 0.1741950318157061
  mean_share: 0.1
  shares:
    m0: 0.43181696352957233
    m1: 0.3259179813845258
    m2: 0.24226505508590182
  score: 0.69102111869863
  settings:
    seed: 0

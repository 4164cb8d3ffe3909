# Written by corestack.
format: 2
oof:
  task: multiclass
  models: [m0, m1, m2]
  rows: 120
  classes: ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "13", "14", "15", "16", "17", "18",
    "19", "20", "21", "22", "23"]
  folds: 0
  time_ordered: false
  metric: log_loss
  scores:
    m0: 2.1022434724664536
    m1: 2.2990164924885557
    m2: 2.3890289177487127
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
    rows: 120
    models:
      m0:
        agreement: 0.763
        spread: 0.4883
        loadings: [0.9, -0.18, -0.39]
        offset: 0.039
        distribution:
          quantiles: [0.17751, 0.178709, 0.206639, 0.274562, 0.322436, 0.40705, 0.490842, 0.645136, 0.7516, 0.855008,
            0.862936]
          tied: 0.0083
          hard: 0.0
      m1:
        agreement: 0.739
        spread: 0.5017
        loadings: [0.89, -0.31, 0.34]
        offset: 0.036
        distribution:
          quantiles: [0.147755, 0.159304, 0.208032, 0.253096, 0.326817, 0.415364, 0.539977, 0.659572, 0.812071,
            0.912499, 0.915747]
          tied: 0.0083
          hard: 0.0
      m2:
        agreement: 0.683
        spread: 0.5158
        loadings: [0.85, 0.52, 0.07]
        offset: 0.038
        distribution:
          quantiles: [0.157267, 0.202866, 0.225073, 0.277165, 0.33384, 0.420719, 0.535755, 0.679791, 0.800356, 0.960898,
            0.962119]
          tied: 0.0083
          hard: 0.0
    balance: [0.04047, 0.04021, 0.04524, 0.04893, 0.03538, 0.03302, 0.04193, 0.04598, 0.05099, 0.02376, 0.03264,
      0.05838, 0.04187, 0.04477, 0.03848, 0.03319, 0.03311, 0.0403, 0.03633, 0.06113, 0.04945, 0.0394, 0.0453, 0.03974]
    repairs: []
    column: 0
    others: []
    centres: []
    aligned_mass:
      before: 0.776
      after: 0.776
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
  metric: log_loss
  similarity: cka
  rule: auto
  tau: 0.9999
  retained: [m0, m1, m2]
  dropped: {}
  rows: 120
  best_single: m0
  scores:
    m0: 2.1022434724664536
    m1: 2.2990164924885557
    m2: 2.3890289177487127
  mean_score: 2.0397088437468103
  curve:
  - models: 3
    loss: 1.8687370353782629
  - models: 2
    loss: 1.8782888140434935
    removed: m1
  - models: 1
    loss: 1.9132643855633156
    removed: m2
  settings:
    seed: 0
    recipe: auto
    metric: log_loss
    estimator: block
fit:
  recipe: auto
  metric: log_loss
  lambda_star: 0.23354824262312787
  lambda_floored: false
  degrees_of_freedom: 2.9994644603811382
  folds: 5
  learners:
    mixture:
      score: 2.0225875394853703
      log_evidence: -229.3551595974864
    log_linear:
      score: 2.023118615801367
      log_evidence: -230.993628181473
    corrected:
      score: 2.020780328166825
      log_evidence: -230.03842574367408
    class_wise:
      score: 2.0125682649295613
      log_evidence: -220.2720709786938
  rows: 120
  best_single: m0
  scores:
    m0: 2.1022434724664536
    m1: 2.2990164924885557
    m2: 2.3890289177487127
  mean_score: 2.0397088437468103
  settings:
    seed: 0
    recipe: auto
    metric: log_loss
blend:
  method: stacking
  weights:
    mixture: 0.15042139805141064
    log_linear: 0.23122803381570148
    corrected: 0.16423014437939784
    class_wise: 0.45412042375349
  mean_share: 0.1
  shares:
    m0: 0.5768394582697973
    m1: 0.19039798959221413
    m2: 0.2327625521379885
  score: 2.0070372597933996
  settings:
    seed: 0

# Written by corestack.
format: 2
oof:
  task: binary
  models: [m0, m1, m2]
  rows: 120
  classes: ["0", "1"]
  folds: 0
  time_ordered: false
  metric: log_loss
  scores:
    m0: 0.48983063705719265
    m1: 0.39376397240831956
    m2: 0.5627021195213319
  remarks: {}
  positive: "1"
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
        agreement: 0.867
        spread: 0.5132
        loadings: [0.94, -0.02, -0.33]
        offset: 0.014
        distribution:
          quantiles: [0.001142, 0.002665, 0.020722, 0.084174, 0.267125, 0.596378, 0.893614, 0.967435, 0.995942,
            0.999287, 0.999982]
          tied: 0.0083
          hard: 0.0
      m1:
        agreement: 0.831
        spread: 0.5025
        loadings: [0.92, -0.33, 0.19]
        offset: -0.035
        distribution:
          quantiles: [0.000974, 0.005072, 0.017075, 0.052135, 0.261663, 0.583271, 0.81582, 0.966414, 0.996889, 0.999661,
            0.999779]
          tied: 0.0083
          hard: 0.0
      m2:
        agreement: 0.825
        spread: 0.5232
        loadings: [0.92, 0.36, 0.15]
        offset: 0.021
        distribution:
          quantiles: [0.000206, 0.001156, 0.009835, 0.092572, 0.238455, 0.643777, 0.908375, 0.976572, 0.995513,
            0.999776, 0.999804]
          tied: 0.0083
          hard: 0.0
    balance: [0.4512, 0.5488]
    repairs: []
    column: 0
    others: []
    centres: []
    aligned_mass:
      before: 0.865
      after: 0.865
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
  metric: roc_auc
  similarity: cka
  rule: auto
  tau: 0.9999
  retained: [m1, m0, m2]
  dropped: {}
  rows: 120
  best_single: m1
  scores:
    m0: 0.8622334455667789
    m1: 0.8961840628507295
    m2: 0.8195847362514029
  mean_score: 0.8897306397306397
  curve:
  - models: 3
    loss: 0.09315375982042651
  - models: 2
    loss: 0.09259259259259256
    removed: m2
  - models: 1
    loss: 0.10381593714927051
    removed: m0
  settings:
    seed: 0
    recipe: auto
    metric: roc_auc
    estimator: block
fit:
  recipe: auto
  metric: roc_auc
  lambda_star: 0.17259852893817146
  lambda_floored: false
  degrees_of_freedom: 2.9936305869582807
  folds: 5
  learners:
    mixture:
      score: 0.8956228956228957
      log_evidence: -49.44419923381878
    log_linear:
      score: 0.8942199775533108
      log_evidence: -50.56494699674188
    corrected:
      score: 0.8967452300785634
      log_evidence: -50.44352341629958
    class_wise:
      score: 0.8956228956228957
      log_evidence: -50.483841299410855
    rank_average:
      score: 0.8866442199775533
      log_evidence: -52.346251853376415
  rows: 120
  best_single: m1
  scores:
    m1: 0.8961840628507295
    m0: 0.8622334455667789
    m2: 0.8195847362514029
  mean_score: 0.8897306397306397
  settings:
    seed: 0
    recipe: auto
    metric: roc_auc
blend:
  method: stacking
  weights:
    mixture: 0.7865877781738393
    log_linear: 0.05728506933752913
    corrected: 0.055312782792928505
    class_wise: 0.054106306976827424
    rank_average: 0.04670806271887564
  mean_share: 0.1
  shares:
    m1: 0.6262454959767982
    m0: 0.24807756151832813
    m2: 0.12567694250487363
  score: 0.8956228956228957
  settings:
    seed: 0

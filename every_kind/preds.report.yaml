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
report:
  verdict: "No clear gain: ship the single model, m0 (gain in log loss 0.00429, 95% interval -0.0820 to 0.0897)."
  basis: cross-fitted
  gain:
    metric: log_loss
    estimate: 0.004288791522254365
    interval: [-0.0819544079494232, 0.08968198366241412]
    relative: 0.006349192419448947
    p_value: 0.92074741955367
    finding: unclear
    resamples: 5000
  methods:
    blend:
      log_loss: 0.6711973552067171
      brier: 0.41131613552519747
      accuracy: 0.7166666666666667
      balanced_accuracy: 0.7031746031746032
      f1: 0.7033658992052105
      mcc: 0.5632246111055587
      roc_auc: 0.8647284953371909
      ece: 0.15472793479760488
    best_single:
      log_loss: 0.6754861467289714
      brier: 0.3875684566691773
      accuracy: 0.7333333333333333
      balanced_accuracy: 0.7241269841269841
      f1: 0.719617968793381
      mcc: 0.5966834353763429
      roc_auc: 0.8659711560581126
      ece: 0.07004718134800593
    mean:
      log_loss: 0.6498644505369785
      brier: 0.4051586087936068
      accuracy: 0.7
      balanced_accuracy: 0.6873015873015872
      f1: 0.6849453322119429
      mcc: 0.5396775359591331
      roc_auc: 0.8726556953513476
      ece: 0.11322171439727148
    weighted_mean:
      log_loss: 0.6510006805799122
      brier: 0.40309489952494254
      accuracy: 0.7
      balanced_accuracy: 0.6873015873015872
      f1: 0.6849453322119429
      mcc: 0.5396775359591331
      roc_auc: 0.8743849516023429
      ece: 0.0732563371459643
    ridge:
      log_loss: 0.8760122295509734
      brier: 0.4105955876731252
      accuracy: 0.75
      balanced_accuracy: 0.7479365079365078
      f1: 0.7392961876832844
      mcc: 0.626722147022173
      roc_auc: 0.8609298012776273
      ece: 0.13157755235830942
    greedy:
      log_loss: 0.6898818209000844
      brier: 0.4085590438087621
      accuracy: 0.7333333333333333
      balanced_accuracy: 0.732063492063492
      f1: 0.725516029863856
      mcc: 0.5976405325670587
      roc_auc: 0.8646056166056165
      ece: 0.11900070011615753
    greedy_temperature:
      log_loss: 0.7315646467345421
      brier: 0.4220968058866437
      accuracy: 0.7333333333333333
      balanced_accuracy: 0.732063492063492
      f1: 0.725516029863856
      mcc: 0.5976405325670587
      roc_auc: 0.854710728884642
      ece: 0.17301017343997954
  settings:
    seed: 0

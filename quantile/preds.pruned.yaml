# Written by corestack.
format: 2
oof:
  task: quantile
  models: [Naive, SeasonalDrift, SeasonalIndex, SeasonalNaive, WindowAverage]
  rows: 504
  classes: ["0.025", "0.1", "0.5", "0.9", "0.975"]
  folds: 14
  time_ordered: true
  metric: pinball
  scores:
    Naive: 4.584244047619048
    SeasonalDrift: 3.9728204365079365
    SeasonalIndex: 3.8730456349206333
    SeasonalNaive: 5.173923611111111
    WindowAverage: 6.209973214285716
  remarks: {}
  columns:
    ids: [unique_id, ds, cutoff]
    labels: ["y"]
    slices: [unique_id]
    time: cutoff
  joined_by: id
  layout:
    headers:
      blend-lo-95: "0.025"
      blend-lo-80: "0.1"
      blend: "0.5"
      blend-hi-80: "0.9"
      blend-hi-95: "0.975"
  rounds: 14
  sources:
    Naive:
      files: ["backtest.csv"]
    SeasonalDrift:
      files: ["backtest.csv"]
    SeasonalIndex:
      files: ["backtest.csv"]
    SeasonalNaive:
      files: ["backtest.csv"]
    WindowAverage:
      files: ["backtest.csv"]
  gauge:
    rows: 504
    models:
      Naive:
        agreement: 0.949
        spread: 104.2
        loadings: [0.97, 0.13, -0.17, -0.08]
        offset: -0.001
        distribution:
          quantiles: [42.4, 44.3, 54.5, 79.8, 99.4, 133.5, 162.5, 289.0, 395.5, 476.7, 506.5]
          tied: 0.0079
          hard: 0.0
      SeasonalDrift:
        agreement: 0.96
        spread: 103.9
        loadings: [0.97, -0.12, -0.09, 0.13]
        offset: 0.002
        distribution:
          quantiles: [35.8, 41.8, 55.0, 79.4, 98.9, 130.6, 171.4, 292.2, 370.3, 531.8, 576.3]
          tied: 0.0079
          hard: 0.0
      SeasonalIndex:
        agreement: 0.974
        spread: 100.7
        loadings: [0.98, -0.14, 0.04, -0.03]
        offset: 0.008
        distribution:
          quantiles: [42.4, 45.5, 53.7, 80.8, 103.4, 132.6, 169.8, 288.4, 379.1, 466.9, 541.3]
          tied: 0.006
          hard: 0.0
      SeasonalNaive:
        agreement: 0.957
        spread: 100.5
        loadings: [0.97, -0.17, 0.11, -0.06]
        offset: 0.005
        distribution:
          quantiles: [40.2, 42.2, 53.8, 79.9, 102.5, 132.7, 171.6, 276.5, 374.9, 484.7, 546.2]
          tied: 0.006
          hard: 0.0
      WindowAverage:
        agreement: 0.906
        spread: 99.54
        loadings: [0.94, 0.3, 0.12, 0.04]
        offset: -0.015
        distribution:
          quantiles: [46.2, 49.1, 52.7, 82.4, 99.1, 132.1, 161.0, 284.3, 380.8, 460.5, 484.5]
          tied: 0.006
          hard: 0.0
    balance: [162.3]
    repairs: []
    column: 0
    others: []
    centres: []
    aligned_mass:
      before: 0.937
      after: 0.937
    unchecked: []
  warnings: []
  settings:
    seed: 0
    labels: null
    label_col: null
    id_col: []
    pred_col: []
    model_col: null
    positive: null
    folds: null
    fold_col: null
    group_col: null
    weight_col: null
    slice_col: [unique_id]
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
  metric: pinball
  similarity: none
  rule: auto
  tau: 1.0
  retained: [SeasonalIndex, SeasonalDrift, Naive, SeasonalNaive, WindowAverage]
  dropped: {}
  rows: 504
  best_single: SeasonalIndex
  scores:
    Naive: 4.5842440476190465
    SeasonalDrift: 3.972820436507937
    SeasonalIndex: 3.8730456349206346
    SeasonalNaive: 5.173923611111106
    WindowAverage: 6.209973214285716
  mean_score: 3.686587103174604
  curve: []
  settings:
    seed: 0
    recipe: auto
    metric: pinball
    estimator: block

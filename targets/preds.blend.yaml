# Written by corestack.
format: 2
oof:
  task: regression
  models: [m0, m1, m2]
  rows: 120
  classes: ["0", "1", "2"]
  folds: 0
  time_ordered: false
  metric: rmse
  scores:
    m0: 0.8558127323313816
    m1: 1.0643677084392624
    m2: 1.3130491038049605
  remarks: {}
  labels_file: "labels.npy"
  columns:
    labels: ["0", "1", "2"]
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
        offset: -0.006
        distribution:
          quantiles: [3.32528, 5.6098, 6.85336, 8.07489, 8.91892, 10.34558, 11.13552, 12.36437, 13.58959, 14.96935,
            15.52444]
          tied: 0.0083
          hard: 0.0
      m1:
        agreement: 0.805
        spread: 2.152
        loadings: [0.91, -0.37, 0.16]
        offset: -0.025
        distribution:
          quantiles: [4.59456, 4.76034, 6.74244, 7.91609, 8.94505, 10.125, 11.17985, 12.37084, 13.65679, 13.99068,
            15.10804]
          tied: 0.0083
          hard: 0.0
      m2:
        agreement: 0.803
        spread: 2.367
        loadings: [0.91, 0.38, 0.16]
        offset: 0.031
        distribution:
          quantiles: [3.5758, 3.6815, 6.5635, 7.9698, 8.9893, 10.2805, 11.2318, 12.5768, 14.0867, 15.3241, 15.5949]
          tied: 0.0083
          hard: 0.0
    balance: [10.13]
    repairs: []
    column: 0
    others:
    - rows: 120
      models:
        m0:
          agreement: 0.831
          spread: 1.834
          loadings: [0.93, -0.1, -0.36]
          offset: -0.046
          distribution:
            quantiles: [4.30429, 5.12973, 6.85027, 7.6839, 8.83754, 9.91947, 10.81075, 11.64614, 12.3745, 14.2476,
              14.86537]
            tied: 0.0083
            hard: 0.0
        m1:
          agreement: 0.799
          spread: 2.003
          loadings: [0.91, -0.32, 0.26]
          offset: -0.031
          distribution:
            quantiles: [3.69919, 5.17288, 6.199, 7.7003, 8.95922, 9.90975, 10.91187, 11.8539, 12.70262, 13.94912,
              14.84156]
            tied: 0.0083
            hard: 0.0
        m2:
          agreement: 0.773
          spread: 2.145
          loadings: [0.9, 0.43, 0.11]
          offset: 0.068
          distribution:
            quantiles: [3.1238, 4.3372, 6.7498, 7.8468, 9.0478, 10.2982, 11.3008, 12.0057, 12.9718, 14.844, 15.26]
            tied: 0.0083
            hard: 0.0
      balance: [9.887]
      repairs: []
      column: 1
      others: []
      centres: []
    - rows: 120
      models:
        m0:
          agreement: 0.823
          spread: 2.156
          loadings: [0.92, -0.23, -0.31]
          offset: 0.026
          distribution:
            quantiles: [4.3478, 4.5512, 6.9291, 7.4995, 9.1619, 10.0153, 10.9139, 12.2941, 13.4094, 15.2685, 15.3693]
            tied: 0.0083
            hard: 0.0
        m1:
          agreement: 0.829
          spread: 2.214
          loadings: [0.93, -0.18, 0.33]
          offset: 0.002
          distribution:
            quantiles: [3.86597, 4.47073, 5.81656, 7.71376, 8.9363, 9.98188, 11.29767, 12.04207, 13.25646, 14.1867,
              16.05469]
            tied: 0.0083
            hard: 0.0
        m2:
          agreement: 0.792
          spread: 2.23
          loadings: [0.91, 0.42, -0.03]
          offset: -0.028
          distribution:
            quantiles: [4.01517, 4.96529, 5.99864, 7.70185, 8.94359, 10.12327, 11.06046, 12.12101, 13.75988, 14.33348,
              15.54654]
            tied: 0.0083
            hard: 0.0
      balance: [9.977]
      repairs: []
      column: 2
      others: []
      centres: []
    centres: [10.243049056809458, 9.979511466769612, 9.838857089969837]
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
  rows: 360
  best_single: m0
  scores:
    m0: 0.8558127323313816
    m1: 1.0643677084392624
    m2: 1.3130491038049605
  mean_score: 0.747995672965183
  curve:
  - models: 3
    loss: 0.6811515056367589
  - models: 2
    loss: 0.7090963012729473
    removed: m2
  - models: 1
    loss: 0.8060089585185448
    removed: m1
  settings:
    seed: 0
    recipe: auto
    metric: rmse
    estimator: block
fit:
  recipe: auto
  metric: rmse
  lambda_star: 0.14856392788381517
  lambda_floored: false
  degrees_of_freedom: 2.995635923202588
  folds: 5
  learners:
    simplex:
      score: 0.721232698728926
      log_evidence: -403.7717006112914
    linear:
      score: 0.7227716076214229
      log_evidence: -444.9576996444107
    surface:
      score: 0.7118847086626449
      log_evidence: -393.9830991887037
    kernel:
      score: 0.7059209700127332
      log_evidence: -382.7960294148237
    gated:
      score: 0.7086261730423713
      log_evidence: -378.4550575640254
    shared_simplex:
      score: 0.7106021690840789
      log_evidence: null
    shared_linear:
      score: 0.7106022634233765
      log_evidence: null
  rows: 360
  best_single: m0
  scores:
    m0: 0.8558127323313816
    m1: 1.0643677084392624
    m2: 1.3130491038049605
  mean_score: 0.747995672965183
  settings:
    seed: 0
    recipe: auto
    metric: rmse
blend:
  method: stacking
  weights:
    simplex: 0.058188851887669146
    linear: 0.0657079081656478
    surface: 0.09400716100219746
    kernel: 0.2901960544379049
    gated: 0.14772036617365591
    shared_simplex: 0.17209098699050318
    shared_linear: 0.1720886713424217
  mean_share: 0.0
  shares:
    m0: 0.5231722306615697
    m1: 0.3146907242422793
    m2: 0.1621370450961511
  score: 0.7070700049501427
  settings:
    seed: 0

# Written by corestack.
format: 2
oof:
  task: detection
  models: [large, medium, small, tiny]
  rows: 585
  classes: [class_1, class_2, class_3]
  folds: 0
  time_ordered: false
  metric: ap
  scores:
    large: 0.5286364969279563
    medium: 0.48347107040118253
    small: 0.40569694076840906
    tiny: 0.08770026522710388
  remarks: {}
  labels_file: "train.json"
  images: 44
  category_ids: "[1, 2, 3]"
  higher_is_better: true
  corner_share: 0.0385
  detectors:
    large:
      boxes: 564
      score_quantiles: [0.0046, 0.020305, 0.174175, 0.38425, 0.72435, 0.90461, 0.960132, 0.986699, 0.9982]
      profile:
        sure_score: 0.6124
        reach: [5.939, 5.791]
        reach_spread: [0.478, 0.265]
        size_spread: [0.6, 0.628]
        shape_spread: 0.386
        edge_share: 0.1648
        images: 44
        classes: [0, 1, 2]
        class_images: [37, 25, 21]
        shares: [0.53297, 0.26923, 0.1978]
        widths: [4.158, 4.316, 4.134]
        heights: [4.195, 4.293, 4.104]
    medium:
      boxes: 552
      score_quantiles: [0.0, 0.000555, 0.043375, 0.26055, 0.879225, 0.993, 0.999047, 0.9999, 1.0]
      profile:
        sure_score: 0.7324
        reach: [6.03, 5.843]
        reach_spread: [0.39, 0.207]
        size_spread: [0.594, 0.644]
        shape_spread: 0.378
        edge_share: 0.1758
        images: 42
        classes: [0, 1, 2]
        class_images: [36, 21, 24]
        shares: [0.58242, 0.23077, 0.18681]
        widths: [4.18, 4.338, 4.192]
        heights: [4.171, 4.344, 4.245]
    small:
      boxes: 416
      score_quantiles: [0.0646, 0.12195, 0.29015, 0.3848, 0.555325, 0.6839, 0.797515, 0.848413, 0.8943]
      profile:
        sure_score: 0.4229
        reach: [5.965, 5.821]
        reach_spread: [0.465, 0.258]
        size_spread: [0.657, 0.688]
        shape_spread: 0.43
        edge_share: 0.1868
        images: 44
        classes: [0, 1, 2]
        class_images: [37, 23, 22]
        shares: [0.56044, 0.25824, 0.18132]
        widths: [4.111, 4.236, 4.088]
        heights: [4.256, 4.379, 4.211]
    tiny:
      boxes: 282
      score_quantiles: [0.001, 0.00571, 0.073675, 0.19385, 0.4007, 0.59439, 0.865639, 0.95505, 0.972]
      profile:
        sure_score: 0.1402
        reach: [6.096, 5.872]
        reach_spread: [0.27, 0.219]
        size_spread: [0.83, 0.839]
        shape_spread: 0.799
        edge_share: 0.1868
        images: 42
        classes: [0, 1, 2]
        class_images: [39, 26, 21]
        shares: [0.5, 0.29121, 0.20879]
        widths: [4.147, 4.248, 4.169]
        heights: [4.106, 4.201, 3.92]
  skipped: {}
  objects: 182
  crowds: 0
  overrunning: 0
  image_size: [640.0, 480.0]
  image_size_spread: 1.0
  warnings: []
  settings:
    seed: 0
    labels: "train.json"
    label_col: null
    id_col: []
    pred_col: []
    model_col: null
    positive: null
    folds: null
    fold_col: null
    group_col: null
    weight_col: null
    time_col: null
    time_ordered: null
    costs: null
    task: null
    ignore_label: null
    align: false
    trust: []
    drop: []
    on_missing: refuse
    compress: false

# Written by corestack.
format: 1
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
    medium:
      boxes: 552
      score_quantiles: [0.0, 0.000555, 0.043375, 0.26055, 0.879225, 0.993, 0.999047, 0.9999, 1.0]
    small:
      boxes: 416
      score_quantiles: [0.0646, 0.12195, 0.29015, 0.3848, 0.555325, 0.6839, 0.797515, 0.848413, 0.8943]
    tiny:
      boxes: 282
      score_quantiles: [0.001, 0.00571, 0.073675, 0.19385, 0.4007, 0.59439, 0.865639, 0.95505, 0.972]
  skipped: {}
  objects: 182
  crowds: 0
  overrunning: 0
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
    time_ordered: false
    costs: null
    task: null
    ignore_label: null
    align: false
    trust: []
    on_missing: refuse
    compress: false

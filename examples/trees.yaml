# snug train DATA --target COL --config examples/trees.yaml
# Any flag can be a key here.
valid_fraction: 0.25
seed: 42
model:
  type: trees
  params:
    n_estimators: 2000
    early_stopping_rounds: 50
    max_depth: 5
    learning_rate: 0.05
    subsample: 0.8
    colsample_bytree: 0.8

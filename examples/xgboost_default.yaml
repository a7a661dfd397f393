# snug backtest DATA --target COL --entity COL --time COL --per-player --model-config examples/xgboost_default.yaml
# `type: xgboost` runs the same settings on the XGBoost library.
model:
  type: trees
  params:
    max_depth: 6
    learning_rate: 0.05
    n_estimators: 200
    min_child_weight: 5
    subsample: 0.8
    colsample_bytree: 0.8
    objective: reg:squarederror
    random_state: 42

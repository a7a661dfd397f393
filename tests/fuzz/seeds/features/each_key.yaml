lags: [1]
target: {means: [3, 5], ewms: [3], spreads: [10]}
columns:
  minutes: {lags: [1, 2]}
  rival: {lags: [1]}
rest: true
count: false
recent: [7]

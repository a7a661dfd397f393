max_depth: {low: 2, high: 8}
learning_rate: {low: 0.01, high: 0.3, log: true}
max_bin: [16, 64]

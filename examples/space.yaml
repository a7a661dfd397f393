# For `snug tune --model mlp --space examples/space.yaml`. A setting has a range, or a list of choices.
learning_rate: {low: 0.0001, high: 0.01, log: true}
dropout: {low: 0, high: 0.3}
optimizer: [adamw, lion]
hidden: [[64, 32], [256, 128]]
batch-size: [32, 128]

target: amount
drop: [kind]
folds: 2
epochs: 30
model:
  type: mlp
  params: {hidden: 6, patience: 9, learning_rate: 0.003}

# A net of your own, for --config. The type says what it reads: rows (mlp), windows (lstm) or images (cnn).
model:
  type: lstm
  params:
    window: 20
    layers:
      - linear: 32
      - position
      - {type: encoder, heads: 2, feedforward: 64, rate: 0.1}
      - lstm: 32
      - last
      - join
      - linear: 32
      - relu

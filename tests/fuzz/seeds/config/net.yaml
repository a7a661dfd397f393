time: day
entity: who
known: [home, rival]
query: SELECT * FROM data
memory_fraction: 0.5
model:
  type: lstm
  layers: [{lstm: 4}, last, join, linear 3]
  params: {<<: &shared {window: 4, learning_rate: 0.01}, loss: huber}

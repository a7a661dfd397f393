# A pooled backtest of fantasy points on NBA Stats game logs, where MATCHUP is "DEN vs. LAL" at home and "CHA @ CLE" away.
#
#   snug backtest game_logs.csv --config examples/nba.yaml --out runs/nba
#   snug predict runs/nba slate.csv      # with PLAYER_ID, GAME_DATE and MATCHUP
query: >
  SELECT *, substr(MATCHUP, -3) AS opponent, MATCHUP LIKE '% vs. %' AS home FROM data
target: FANTASY_PTS
entity: PLAYER_ID
time: GAME_DATE
known: [opponent, home]
save_models: true

seed: 5
replications: 10
data: {file: rows.csv, response: y, split: {train: 0.7}}
methods:
  LS: {use: "sklearn.linear_model:LinearRegression"}
  LAD: {use: lad_lasso, penalty: none}
measures: [mape, selected]

seed: 5
replications: 10
data: {file: rows.csv, response: y, split: {folds: 5}}
methods:
  LS: {use: "sklearn.linear_model:LinearRegression"}
  LAD: {use: lad_lasso, penalty: none}
measures: [mape, selected]

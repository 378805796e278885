name: logistic
aims: >
  The lasso and the adaptive lasso for logistic regression, after the logistic example of Zou (2006),
  "The adaptive lasso and its oracle properties". The design is written from memory and was not checked
  against the paper, and no published figure is compared.
seed: 1
replications: 100
data:
  family: binomial
  n: 200
  beta: [3, 0, 0, 1.5, 0, 0, 2, 0, 0]
  x: {normal: {cov: {ar1: 0.75}}}
  test: 10000
methods:
  Lasso: lassos.R:lasso
  Adaptive lasso: lassos.R:adaptive_lasso
  All variables: {use: "sklearn.linear_model:LogisticRegression", C: .inf}
  Oracle: oracle
measures: [correct_zeros, incorrect_zeros]

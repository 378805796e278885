"""The methods that a study file can name. Importing this module loads none of them."""

METHODS = {
    "mte": "simstudy.estimators.mte:fit_mte",
    "lad_lasso": "simstudy.estimators.lad_lasso:fit_lad_lasso",
    "ls_lasso": "simstudy.estimators.rivals.other_losses:fit_ls_lasso",
    "huber_lasso": "simstudy.estimators.rivals.other_losses:fit_huber_lasso",
    "esl_lasso": "simstudy.estimators.rivals.other_losses:fit_esl_lasso",
    "sparse_lts": "simstudy.estimators.rivals.sparse_lts:fit_sparse_lts",
    "m": "simstudy.estimators.rivals.classical:fit_m",
    "mm": "simstudy.estimators.rivals.classical:fit_mm",
    "oracle": "simstudy.estimators.rivals.oracle:fit_oracle",
}

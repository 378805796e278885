"""From stored fits to measures, their Monte Carlo errors and comparisons. Nothing here fits."""

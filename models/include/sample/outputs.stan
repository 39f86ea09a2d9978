vector[pointwise * N] log_lik;
vector[predictive * N] y_mean;
vector[simulate * N] y_rep;

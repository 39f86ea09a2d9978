// A two-way table whose association follows the order of its levels (Goodman 1979).
//   p[i, j] is proportional to a[i] b[j] exp(slope u[i] v[j]), for standardised scores u and v
//   a, b ~ dirichlet(1),  slope ~ normal(0, 1)
// If one variable has no order, each of its levels has a slope, and the slopes add to zero.
// If the design fixed the row totals, a is their shares and the slope acts within each row.
functions {
#include priors.stan
#include two_way/functions.stan
}
data {
#include two_way/data.stan
  int<lower=0, upper=1> rows_fixed;
  int<lower=1> P;
  matrix[I * J, P] basis;  // u[i] v[j] in each cell, with a column for each free slope
  matrix[P, 8] slope_prior;
  int<lower=1> M;
  matrix[M, P] contrast;   // from the slopes to the log odds ratios that are reported
}
transformed data {
  array[N] int cell = cell_of(x, y, J);
}
parameters {
  vector[I - 1] a_ratio;  // each entry of a over the first, as a log
  vector[J - 1] b_ratio;
  vector<lower=lower_bounds(slope_prior), upper=upper_bounds(slope_prior)>[P] slope;
}
transformed parameters {
  vector[I] log_a = log_softmax(append_row(0, a_ratio));
  vector[J] log_b = log_softmax(append_row(0, b_ratio));
  vector[I * J] log_p = basis * slope;
  for (i in 1:I) {
    vector[J] in_row = log_b + segment(log_p, (i - 1) * J + 1, J);
    log_p[((i - 1) * J + 1):(i * J)] = log_a[i] + (rows_fixed ? log_softmax(in_row) : in_row);
  }
  log_p = log_softmax(log_p);
}
model {
  target += log_dirichlet(log_a, 1);
  target += log_dirichlet(log_b, 1);
  target += priors_lpdf(slope | slope_prior);
  if (!prior_only) target += dot_product(weight, log_p[cell]);
}
generated quantities {
  matrix[I, J] p = joint_rates(log_p, I, J);
  matrix[I, J] conditional = conditional_rates(log_p, I, J);
  vector[I] first = p * rep_vector(1, J);
  vector[J] second = p' * rep_vector(1, I);
  vector[M] log_odds_ratio = contrast * slope;

  // The likelihood is of both variables. Predictions are of the second given the first.
  vector[pointwise * N] log_lik;
  matrix[predictive * N, J] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = log_p[cell];
  if (predictive) y_mean = conditional[x];
  if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(conditional[x[n]]');
}

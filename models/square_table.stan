// Log-linear structure in a square table, such as symmetry or quasi-symmetry.
//   cell ~ categorical(p),  p = softmax(basis * theta)
// The prior is the Dirichlet on the cells, conditioned on the structure (Diaconis and Ylvisaker
// 1979). Its normalising constant is estimated.
functions {
#include two_way/functions.stan
}
data {
#include two_way/data.stan
  real<lower=0> concentration;
  int<lower=1> P;
  matrix[I * J, P] basis;
}
transformed data {
  array[N] int cell = cell_of(x, y, J);
}
parameters {
  vector[P] theta;
}
transformed parameters {
  vector[I * J] log_p = log_softmax(basis * theta);
}
model {
  target += concentration * sum(log_p);
  if (!prior_only) target += dot_product(weight, log_p[cell]);
}
generated quantities {
  matrix[I, J] p = joint_rates(log_p, I, J);
  matrix[I, J] conditional = conditional_rates(log_p, I, J);
  vector[I] first = p * rep_vector(1, J);
  vector[J] second = p' * rep_vector(1, I);

  // The likelihood is of both variables. Predictions are of the second given the first.
  vector[pointwise * N] log_lik;
  matrix[predictive * N, J] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = log_p[cell];
  if (predictive) y_mean = conditional[x];
  if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(conditional[x[n]]');
}

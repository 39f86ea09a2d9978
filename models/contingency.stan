// A two-way table with a fixed grand total.
//   x ~ categorical(first),  y ~ categorical(conditional[x]),  Dirichlet priors on both
// Under independence all rows share one set of conditional rates.
functions {
#include two_way/functions.stan
}
data {
#include two_way/data.stan
  int<lower=1, upper=I> R;  // sets of conditional rates: I, or 1 under independence
  real<lower=0> first_concentration;
  real<lower=0> second_concentration;
}
transformed data {
  array[N] int cell = cell_of(x, y, J);
}
parameters {
  vector[I - 1] first_ratio;  // each rate over the first, as a log
  array[R] vector[J - 1] second_ratio;
}
transformed parameters {
  vector[I] log_first = log_softmax(append_row(0, first_ratio));
  array[R] vector[J] log_second;
  vector[I * J] log_p;
  for (r in 1:R) log_second[r] = log_softmax(append_row(0, second_ratio[r]));
  for (i in 1:I) log_p[((i - 1) * J + 1):(i * J)] = log_first[i] + log_second[min(i, R)];
}
model {
  target += log_dirichlet(log_first, first_concentration);
  for (r in 1:R) target += log_dirichlet(log_second[r], second_concentration);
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

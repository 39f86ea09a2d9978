// Cohen's kappa, for two ratings x and y on one set of levels.
//   x ~ categorical(first),  y ~ categorical(conditional[x]),  Dirichlet priors on both
//   kappa = (agreement - chance) / (1 - chance)
functions {
#include two_way/functions.stan
}
data {
#include two_way/data.stan
  real<lower=0> first_concentration;
  real<lower=0> second_concentration;
  matrix[I, J] distance;  // how far two ratings disagree, from 0 to 1
}
transformed data {
  array[N] int cell = cell_of(x, y, J);
}
parameters {
  vector[I - 1] first_ratio;  // each rate over the first, as a log
  array[I] vector[J - 1] second_ratio;
}
transformed parameters {
  vector[I] log_first = log_softmax(append_row(0, first_ratio));
  array[I] vector[J] log_second;
  vector[I * J] log_p;
  for (i in 1:I) {
    log_second[i] = log_softmax(append_row(0, second_ratio[i]));
    log_p[((i - 1) * J + 1):(i * J)] = log_first[i] + log_second[i];
  }
}
model {
  target += log_dirichlet(log_first, first_concentration);
  for (i in 1:I) target += log_dirichlet(log_second[i], second_concentration);
  if (!prior_only) target += dot_product(weight, log_p[cell]);
}
generated quantities {
  matrix[I, J] p = joint_rates(log_p, I, J);
  matrix[I, J] conditional = conditional_rates(log_p, I, J);
  vector[I] first = p * rep_vector(1, J);
  vector[J] second = p' * rep_vector(1, I);
  real agreement = 1 - sum(distance .* p);
  real chance = 1 - dot_product(first, distance * second);
  real kappa = 1 - sum(distance .* p) / dot_product(first, distance * second);

  // The likelihood is of both variables. Predictions are of the second given the first.
  vector[pointwise * N] log_lik;
  matrix[predictive * N, J] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = log_p[cell];
  if (predictive) y_mean = conditional[x];
  if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(conditional[x[n]]');
}

// The probabilities of categories 1..K.
//   y ~ categorical(p),  p ~ dirichlet(p_concentration)
data {
#include sample/data.stan
  int<lower=2> K;
  array[N] int<lower=1, upper=K> y;
  matrix<lower=0>[G, K] p_concentration;
}
transformed data {
  array[N] int cell;  // each row's place in log_p
  for (n in 1:N) cell[n] = (group[n] - 1) * K + y[n];
}
parameters {
  array[G] simplex[K] p;
}
transformed parameters {
  vector[G * K] log_p;  // log_p[cell[n]] is categorical_lpmf(y[n] | p[group[n]])
  for (g in 1:G) log_p[(g - 1) * K + 1:g * K] = log(p[g]);
}
model {
  for (g in 1:G) target += dirichlet_lpdf(p[g] | p_concentration[g]');
  if (!prior_only) target += dot_product(weight, log_p[cell]);
}
generated quantities {
  vector[pointwise * N] log_lik;
  matrix[predictive * N, K] y_mean;
  vector[simulate * N] y_rep;
  if (pointwise) log_lik = log_p[cell];
  if (predictive) for (n in 1:N) y_mean[n] = p[group[n]]';
  if (simulate) for (n in 1:N) y_rep[n] = categorical_rng(p[group[n]]);
}

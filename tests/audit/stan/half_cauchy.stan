data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 3);
  sigma ~ cauchy(0, 1); // mu ~ normal(0, 1);
  y ~ normal(mu, sigma);
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = normal_lpdf(y[n] | mu, sigma);
  }
  array[N] real y_rep = normal_rng(rep_vector(mu, N), sigma);
}

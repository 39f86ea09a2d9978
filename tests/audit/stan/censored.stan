data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real mu;
}
model {
  mu ~ normal(0, 3);
  y ~ normal(mu, 1);
  target += 2 * normal_lccdf(3 | mu, 1);
}

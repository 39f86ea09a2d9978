data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  ordered[2] mu;
}
model {
  mu ~ normal(0, 3);
  target += lgamma(2 + 1);
  y[ : 3] ~ normal(mu[1], 1);
  y[4 : ] ~ normal(mu[2], 1);
}

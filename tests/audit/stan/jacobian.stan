data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real<lower=0> sigma;
}
transformed parameters {
  real log_sigma = log(sigma);
}
model {
  log_sigma ~ normal(0, 1);
  target += -log_sigma;
  y ~ normal(1, sigma);
}
